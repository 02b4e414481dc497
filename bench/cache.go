//go:build linux

package main

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// evict drops a file from the page cache.
func evict(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	// Dirty pages would stay.
	if err := f.Sync(); err != nil {
		return err
	}
	return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
}

// reload reads a file into the page cache afresh. The cost of mapping it depends on the size
// of the cache's pieces, and so on how they got there. Without read-ahead they are single pages.
func reload(path string, smallPages bool) error {
	if err := evict(path); err != nil {
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if smallPages {
		if err := unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM); err != nil {
			return err
		}
	}
	return discard(f)
}

// discard reads to the end, in large pieces.
func discard(r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{r}, make([]byte, 1<<20))
	return err
}
