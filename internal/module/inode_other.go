//go:build !linux

package module

import "os"

// sameInode knows nothing: this cannot be the machine that recorded.
func sameInode(string, os.FileInfo, uint64, uint64) (same, known bool) { return false, false }
