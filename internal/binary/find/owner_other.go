//go:build !unix

package find

import "io/fs"

// Owner returns NoUser, since files here have no user ids.
func Owner(fs.FileInfo) int { return NoUser }
