package module

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// compareInode compares the file at a path with a recorded inode. A linker's new
// output often gets the number of the one it replaces, but never its generation.
func compareInode(path string, inode, generation uint64) identity {
	var stat unix.Stat_t
	if inode == 0 || unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return unknownFile
	}
	if uint32(stat.Ino) != uint32(inode) { // overlayfs can put its layer in the upper bits
		if renumbers(path) {
			return unknownFile
		}
		return otherFile
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		// FS_IOC_GETVERSION, which x/sys lacks, is FS_IOC_GETFLAGS with another letter.
		const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8
		if now, err := unix.IoctlGetUint32(int(file.Fd()), getVersion); err == nil && generation != 0 && now != uint32(generation) {
			return otherFile
		}
	}
	return sameFile
}

// renumbers reports whether a path's file system can show other inode numbers than the kernel records.
func renumbers(path string) bool {
	var system unix.Statfs_t
	if unix.Statfs(path, &system) != nil {
		return true
	}
	switch uint32(system.Type) {
	case unix.OVERLAYFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.NFS_SUPER_MAGIC, unix.V9FS_MAGIC:
		return true
	}
	return false
}

// placed returns a time by which a file had its present name. Unlike the time of its contents, no copy preserves it.
func placed(info fs.FileInfo) time.Time { return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()) }

// bootTime returns about when perf's clock was zero.
func bootTime() time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &up) // Linux always has this clock
	return time.Now().Add(-time.Duration(up.Nano()))
}
