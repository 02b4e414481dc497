//go:build unix

package mmap

import (
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// maxViews leaves the runtime its share of the 65,530 mappings that Linux allows a process.
const maxViews = 56_000

var views atomic.Int64

// load maps a file, or reads one that is smaller than a mapping or past the last.
func (f *File) load(file *os.File, size int) (err error) {
	if size <= os.Getpagesize() || views.Load() >= maxViews && size < 1<<26 {
		return f.read(file, size)
	}
	return f.adopt(unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED))
}

func (f *File) adopt(data []byte, err error) error {
	if err == nil {
		f.Data, f.mapped = data, true
		views.Add(1)
	}
	return err
}

// Close ends the view. Nothing may use its bytes afterwards.
func (f *File) Close() {
	if f.mapped {
		_ = unix.Munmap(f.Data) // fails only for a slice that Mmap did not return
		views.Add(-1)
	}
	f.Data, f.mapped = nil, false
}

// Release takes Data[from:to] out of the process's resident memory.
// It is always safe: a later read brings the pages back.
func (f *File) Release(from, to int) {
	page := os.Getpagesize()
	if from, to = from/page*page, min(to, len(f.Data))/page*page; f.mapped && from < to {
		_ = unix.Madvise(f.Data[from:to], unix.MADV_DONTNEED) // advice only
	}
}

// Scratch returns writable memory that belongs to no file, and that Close gives back at once.
func Scratch(size int) (*File, error) {
	f := new(File)
	err := f.adopt(unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
	preferHugePages(f.Data)
	return f, os.NewSyscallError("mmap", err)
}
