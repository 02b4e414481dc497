package module

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// sameInode compares a file with a recorded inode. A linker's new output
// often gets the number of the one it replaces, but never its generation.
func sameInode(path string, info os.FileInfo, inode, generation uint64) (same, known bool) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.Mode().IsRegular() || inode == 0 {
		return false, false
	}
	same = uint32(stat.Ino) == uint32(inode) // overlayfs can put its layer in the upper bits
	if file, err := os.Open(path); err == nil {
		defer func() { _ = file.Close() }()
		// FS_IOC_GETVERSION, which x/sys lacks, is FS_IOC_GETFLAGS with another letter.
		const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8
		if now, err := unix.IoctlGetUint32(int(file.Fd()), getVersion); err == nil && generation != 0 {
			same = same && now == uint32(generation)
		}
	}
	return same, true
}
