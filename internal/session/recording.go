package session

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/perfunwind/perfunwind/internal/replay"
	"github.com/perfunwind/perfunwind/internal/space"
	"github.com/perfunwind/perfunwind/internal/walk"
	"github.com/perfunwind/perfunwind/internal/work"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Stdin is the path that stands for Config.Stdin.
const Stdin = "-"

// A Recording is an open recording. All but its Source outlasts Close.
type Recording struct {
	replay.Source
	*perfdata.Header
	Name string // its path, or "stdin"
	// Wanted says, by event index, whether the event's samples are counted, and
	// Needed whether they are walked. At first the filter decides both.
	Wanted, Needed []bool
	// First and Last are the times of the samples that were kept, and Latest that of the last of all.
	First, Last, Latest uint64
	// Waits counts the times that a thread blocked, and BlindWaits those for which no sample gave a stack.
	Waits, BlindWaits int64

	session *Session
	pipe    *os.File // if the path is one, and we opened it
	written time.Time
	names   []string // by event index
}

// Open opens a recording, which must be closed before the next is opened.
func (s *Session) Open(path string) (*Recording, error) {
	r := &Recording{Name: path, session: s, First: math.MaxUint64}
	var err error
	if fault := work.Guard(func() { err = r.open(path) }); fault != nil {
		err = fmt.Errorf("%s: %w", path, fault)
	}
	// A stream that the context ended only looks damaged.
	if err = cmp.Or(context.Cause(s.ctx), err); err != nil {
		r.Close()
		return nil, err
	}
	s.Recordings = append(s.Recordings, r)
	return r, nil
}

func (r *Recording) open(path string) (err error) {
	var (
		s    = r.session
		dir  string
		info os.FileInfo
	)
	if path != Stdin {
		dir = filepath.Dir(path)
		info, _ = os.Stat(path)
	} else {
		r.Name = "stdin"
		if file, ok := s.Stdin.(*os.File); ok {
			info, _ = file.Stat()
		}
	}
	if r.Reader, err = r.openReader(path, info); err != nil {
		return err
	}
	if info != nil && info.IsDir() {
		dir = path
		info, _ = os.Stat(filepath.Join(path, "data"))
	}
	if info != nil && info.Mode().IsRegular() {
		r.written = info.ModTime()
	}
	r.Header = &r.Reader.Header
	if s.Filter.NeedsSpan() {
		if err := r.findSpan(path); err != nil {
			return err
		}
	}

	r.Tracker = space.NewTracker(s.Modules.Recording(r.Reader, dir, r.written), &s.Threads, s.Modules.Opaque("[kernel]"))
	for _, e := range r.Events {
		r.Wanted = append(r.Wanted, s.Filter.Event(r.EventName(e), e.Name, e.BaseName()))
		r.Needed = append(r.Needed, r.Wanted[e.Index] || e.Has(perfdata.SampleRead))
	}
	r.Keep = r.keep
	if s.Progress != nil {
		r.Progress = func(done, total int64) { s.Progress("unwinding", done, total) }
	}
	return nil
}

// NewWalker returns a walker for the recording's samples.
func (r *Recording) NewWalker() *walk.Walker {
	w := r.session.Sites.NewWalker(r.Arch())
	w.Scan, w.NoKernel = r.session.Scan, r.session.NoKernel
	return w
}

// Close releases the recording's file.
func (r *Recording) Close() {
	if r.pipe != nil {
		_ = r.pipe.Close() // first, since it ends a read that the reader may be waiting for
	}
	if r.Reader != nil {
		r.Reader.Close()
	}
}
