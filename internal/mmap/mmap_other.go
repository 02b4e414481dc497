//go:build !unix

package mmap

import (
	"io"
	"os"
)

func view(file *os.File, size int) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(io.NewSectionReader(file, 0, int64(size)), data)
	return data, err
}

// Close ends the view.
func (f *File) Close() { f.Data = nil }

// Release does nothing here: the file was read into memory.
func (f *File) Release(from, to int) {}

// Scratch returns writable memory that belongs to no file.
func Scratch(size int) (*File, error) { return &File{Data: make([]byte, size)}, nil }
