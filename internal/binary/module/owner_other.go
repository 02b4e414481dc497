//go:build !unix

package module

import "io/fs"

// Owner returns NoUser, since files here have no user ids.
func Owner(fs.FileInfo) int { return NoUser }
