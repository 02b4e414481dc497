package find

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func stampOf(path string) stamp {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return stamp{}
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		stat.Btime = stat.Ctime
	}
	at := func(t unix.StatxTimestamp) time.Time { return time.Unix(t.Sec, int64(t.Nsec)) }
	return stamp{
		inode: inode{number: stat.Ino, major: stat.Dev_major, minor: stat.Dev_minor}, links: stat.Nlink,
		born: at(stat.Btime), modified: at(stat.Mtime), changed: at(stat.Ctime),
	}
}

// compareInode says whether the file at a path is a mapped one (untouched), an otherFile, or an unknownFile.
// A linker's new output often gets the number of the one it replaces, but never its generation.
func compareInode(path string, s *stamp, mapped inode) history {
	switch {
	case mapped.number == 0, !s.holds(mapped) && renumbers(path):
		return unknownFile
	case !s.holds(mapped):
		return otherFile
	case mapped.generation == 0 && (s.major != mapped.major || s.minor != mapped.minor):
		return unknownFile // as on btrfs and overlayfs, but also on a second tmpfs
	}
	if now, ok := generationOf(path); ok && mapped.generation != 0 && now != uint32(mapped.generation) {
		return otherFile
	}
	return untouched
}

func generationOf(path string) (uint32, bool) {
	file, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	// FS_IOC_GETVERSION, which x/sys lacks, is FS_IOC_GETFLAGS with another letter.
	const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8
	generation, err := unix.IoctlGetUint32(int(file.Fd()), getVersion)
	return generation, err == nil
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

// maxDescriptors returns how many files may be held open: half of what the process may have, up to a bound.
func maxDescriptors() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // or else none
	return int(min(limit.Cur/2, 8192))
}

// placed returns a time by which a file had its present name. Unlike the time of its contents, no copy preserves it.
func placed(info fs.FileInfo) time.Time { return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()) }
