package mmap

import "golang.org/x/sys/unix"

// preferHugePages has one fault bring in 2 MB.
func preferHugePages(data []byte) { _ = unix.Madvise(data, unix.MADV_HUGEPAGE) } // advice only
