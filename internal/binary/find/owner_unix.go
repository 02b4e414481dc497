//go:build unix

package find

import (
	"io/fs"
	"syscall"
)

// Owner returns the id of the user who owns a file, or NoUser.
func Owner(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return NoUser
}
