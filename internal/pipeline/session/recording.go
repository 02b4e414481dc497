package session

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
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
	Waits          Waits

	session *Session
	pipe    *os.File // if the path is one, and we opened it
	written time.Time
	writing writing
	command command
	kinds   []EventKind // by event index
	naming  *eventNames // shared by the session's recordings
	// What was counted. The two are apart because samples are kept while earlier waits are being counted.
	sampled, waited stretch
	shares          stretch // what percentages of time are taken of, if there are any
}

// Open opens a recording, which must be closed before the next is opened.
func (s *Session) Open(path string) (*Recording, error) {
	r := &Recording{Name: path, session: s, writing: writing{began: time.Now()}}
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
	r.command = parseCommand(r.CommandLine)
	if !r.written.IsZero() {
		r.writing = r.fileWriting(path, info.Size())
	}
	if s.Filter.NeedsSpan() {
		if err := r.findSpan(path); err != nil {
			return err
		}
	}

	r.Tracker = space.NewTracker(s.Modules.Recording(r.Reader, module.Origin{Dir: dir, Created: r.writing.began, Written: r.written}), &s.Threads, s.Modules.Opaque("[kernel]"))
	if !r.written.IsZero() {
		r.Tracker.Recorder = module.Owner(info)
	}
	r.sortEvents()
	r.chooseEvents()
	r.prepareEvents()
	r.Keep = r.keep
	if s.Progress != nil {
		r.Progress = func(done, total int64) { s.Progress("unwinding", done, total) }
	}
	return nil
}

// prepareEvents notes what the events' attributes leave out: where readings of counters may be missing, and BPF's limit on a stack.
func (r *Recording) prepareEvents() {
	r.Counters.StartsLate = r.command.pieces || r.command.output == "" && hasTimestamp(r.Name)
	r.Counters.Sparse = r.command.filtered
	for _, e := range r.Events {
		r.Counters.Sparse = r.Counters.Sparse || e.Overwrites
		if e.IsOffCPU() {
			e.MaxStack = perfdata.OffCPUMaxStack
		}
	}
	if before := r.session.Recordings; r.Counters.StartsLate && len(before) > 0 {
		r.Counters.Resume(&before[len(before)-1].Counters)
	}
}

// hasTimestamp reports whether a path ends as those of "perf record --switch-output" do.
func hasTimestamp(path string) bool {
	ext := filepath.Ext(path)
	return len(ext) == len(".2006010215040500") && strings.Trim(ext, ".0123456789") == ""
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
