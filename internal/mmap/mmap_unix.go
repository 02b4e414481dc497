//go:build unix

package mmap

import (
	"os"

	"golang.org/x/sys/unix"
)

func view(file *os.File, size int) ([]byte, error) {
	return unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}

// Close ends the view. Nothing may use its bytes afterwards.
func (f *File) Close() {
	if f.Data != nil {
		_ = unix.Munmap(f.Data) // fails only for a slice that Mmap did not return
		f.Data = nil
	}
}

// Release takes Data[from:to] out of the process's resident memory.
// It is always safe: a later read brings the pages back.
func (f *File) Release(from, to int) {
	page := os.Getpagesize()
	if from, to = from/page*page, min(to, len(f.Data))/page*page; from < to {
		_ = unix.Madvise(f.Data[from:to], unix.MADV_DONTNEED) // advice only
	}
}

// Scratch returns writable memory that belongs to no file, and that Close gives back at once.
func Scratch(size int) (*File, error) {
	data, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return &File{Data: data}, os.NewSyscallError("mmap", err)
}
