package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// followLinks returns the path that a path's links lead to, whether or not a file is there.
// It stops at a descriptor, which is more than the file behind it.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			break
		}
		path = filepath.Join(dir, name)
		next, err := os.Readlink(path)
		if err != nil || isDescriptor(path) {
			break
		}
		if !filepath.IsAbs(next) {
			next = dir + string(filepath.Separator) + next
		}
		path = next
	}
	return path
}

// isDescriptor reports whether a path from followLinks stands for some process's open file.
func isDescriptor(path string) bool {
	return matches(`^/(dev|proc/\d+(/task/\d+)?)/fd/\d+$`, path)
}

// ownDescriptor returns the descriptor through which a file must be written, or nil.
// Whoever shares it, as with a log, then keeps what they wrote before and will write after.
func ownDescriptor(path string, info fs.FileInfo) *os.File {
	if isDescriptor(path) {
		number := filepath.Base(path)
		if ours, err := os.Stat("/dev/fd/" + number); err == nil && os.SameFile(info, ours) {
			fd, _ := strconv.Atoi(number)
			return inherited(fd)
		}
	}
	for _, file := range []*os.File{os.Stdout, os.Stderr} {
		if open, err := file.Stat(); err == nil && info.Mode().IsRegular() && os.SameFile(info, open) {
			return file
		}
	}
	return nil
}

// inherited returns the one File of a descriptor.
func inherited(fd int) *os.File {
	if standard := []*os.File{os.Stdin, os.Stdout, os.Stderr}; fd < len(standard) {
		return standard[fd]
	}
	return os.NewFile(uintptr(fd), "descriptor")
}
