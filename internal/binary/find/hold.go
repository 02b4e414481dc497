package find

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/perfdata"
)

// defaultCopyLimit is Search.CopyLimit unless that is set.
const defaultCopyLimit = 256 << 20

// A held is a file that was opened as soon as a live stream mapped it. By the time that it is
// read, its container may have stopped, and it may have been deleted, replaced or written over.
type held struct {
	source  string // where it was opened
	path    string // of its descriptor
	version int    // see FileKey
	// Of when it was opened:
	stamp   stamp
	history history
	// copied waits for the copy, and returns the path of that one's descriptor, or "" if there is none.
	copied func() string
}

// isLive reports whether a mapping is being made, or still stands, on this machine.
func (r *Recording) isLive(m *perfdata.Mmap) bool {
	if !r.isStream() || !r.isLocal() {
		return false
	}
	if _, err := os.Stat(procDir(m.PID)); err == nil {
		return true
	}
	const lag = time.Minute
	_, latest := r.wall.Bounds(m.Time)
	return m.Time != 0 && time.Since(latest) < lag
}

// hold opens the first file that can be the mapped one. Open will check it like any other.
func (f *File) hold() {
	r, whole := f.rec, f.key.whole()
	if !r.finder.mayKeep() {
		return
	}
	places := append(inProcess(f.pid, f.path, f.start, f.length), f.path)
	if earlier := r.held[whole]; earlier != nil {
		places = append(places, earlier.path)
	}
	for _, place := range places {
		file, err := openRegular(place)
		if err != nil {
			continue
		}
		h := &held{source: place, path: descriptorPath(file), version: f.key.version, copied: func() string { return "" }}
		h.stamp = stampOf(h.path)
		h.history = f.historyOf(h.path)
		if h.history >= otherFile {
			_ = file.Close()
			continue
		}
		if stampOf(f.path).inode == h.stamp.inode {
			h.source = f.path
		}
		r.finder.keep(file)
		// Package managers replace files whole.
		if !IsSystem(f.path) && !IsInjected(f.path) {
			r.finder.startCopy(h, file)
		}
		f.held = h
		r.held[whole] = h
		return
	}
}

func (f *Finder) mayKeep() bool { return int(f.descriptors.Load()) < maxDescriptors() }

// keep leaves a file open until the finder is closed.
func (f *Finder) keep(file *os.File) {
	f.descriptors.Add(1)
	f.onClose(func() { _ = file.Close() })
}

// startCopy copies a file to a temporary one without a name, if the limit allows. The stream does not wait for it.
func (f *Finder) startCopy(h *held, file *os.File) {
	limit := cmp.Or(f.search.CopyLimit, defaultCopyLimit)
	info, err := file.Stat()
	if err != nil || info.Size() > min(limit/4, limit-f.copiedBytes) {
		return
	}
	temp, err := os.CreateTemp("", "perfunwind-")
	if err != nil {
		return
	}
	_ = os.Remove(temp.Name())
	f.keep(temp)
	f.copiedBytes += info.Size()
	path := descriptorPath(temp)
	h.copied = sync.OnceValue(func() string {
		_, err := io.CopyN(temp, file, info.Size())
		// Losing its name changes a file's stamp too, but not its contents.
		now := stampOf(h.path)
		if err != nil || !now.modified.Equal(h.stamp.modified) || !now.changed.Equal(h.stamp.changed) && now.links == h.stamp.links {
			return ""
		}
		return path
	})
	go h.copied()
}

// best returns the path at which to read the file.
func (h *held) best() string { return cmp.Or(h.copied(), h.path) }

func descriptorPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// openRegular never opens a FIFO or a device, which could block.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: mmap.ErrNotRegular}
	}
	return os.Open(path)
}
