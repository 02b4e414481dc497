//go:build !linux

package find

import (
	"io/fs"
	"time"
)

// No recording was made on this machine, so its inodes say nothing.

func stampOf(string) stamp { return stamp{} }

func compareInode(string, *stamp, inode) history { return unknownFile }

func maxDescriptors() int { return 0 }

func placed(info fs.FileInfo) time.Time { return info.ModTime() }
