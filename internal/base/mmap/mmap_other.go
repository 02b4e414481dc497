//go:build !unix

package mmap

import "os"

func (f *File) load(file *os.File, size int) error { return f.read(file, size) }

// Close ends the view.
func (f *File) Close() { f.Data, f.mapped = nil, false }

// Release does nothing here: the file was read into memory.
func (f *File) Release(from, to int) {}

// Scratch returns writable memory that belongs to no file.
func Scratch(size int) (*File, error) { return &File{Data: make([]byte, size)}, nil }
