//go:build !linux

package module

import (
	"io/fs"
	"time"
)

// No recording was made on this machine, so its inodes and clocks say nothing.

func compareInode(string, uint64, uint64) identity { return unknownFile }

func placed(info fs.FileInfo) time.Time { return info.ModTime() }

func bootTime() time.Time { return time.Time{} }
