// Package mmap gives read-only views of whole files.
//
// Reading a view faults if its file shrinks, so do it under work.Guard.
package mmap

import (
	"errors"
	"io/fs"
	"math"
	"os"
)

// A File is a regular file's contents.
type File struct {
	Data []byte
	Info fs.FileInfo

	mapped bool // or else Data is a copy
}

// ErrNotRegular is returned for a directory, FIFO, socket or device.
var ErrNotRegular = errors.New("not a regular file")

// Open maps the file at path. It never opens a FIFO or a device, which could block.
func Open(path string) (*File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // read-only, and the view outlives it
	return Map(file)
}

// Map maps an open file, which may then be closed.
func Map(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	f := &File{Info: info}
	switch {
	case !info.Mode().IsRegular():
		err = ErrNotRegular
	case info.Size() > math.MaxInt:
		err = errors.New("too large for a 32-bit host")
	case info.Size() > 0:
		err = f.load(file, int(info.Size()))
	}
	if err != nil {
		return nil, &fs.PathError{Op: "mmap", Path: file.Name(), Err: err}
	}
	return f, nil
}

func (f *File) read(file *os.File, size int) error {
	f.Data = make([]byte, size)
	_, err := file.ReadAt(f.Data, 0)
	return err
}
