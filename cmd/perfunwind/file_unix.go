//go:build linux || darwin

package main

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// isReplaceable reports whether a new file with the same owner and mode would be all that
// this one is: it has no second name, and no extended attribute, such as an access list.
func isReplaceable(path string, info fs.FileInfo) bool {
	attributes, _ := unix.Listxattr(path, nil)
	return info.Sys().(*syscall.Stat_t).Nlink == 1 && attributes <= 0
}

func copyOwner(to *os.File, from fs.FileInfo) error {
	stat := from.Sys().(*syscall.Stat_t)
	return to.Chown(int(stat.Uid), int(stat.Gid))
}

// isInherited tells a descriptor that we were handed from one that Go's runtime opened for itself.
func isInherited(file *os.File) bool {
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}
