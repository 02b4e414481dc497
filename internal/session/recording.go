package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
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

// Times from here on are not real: "perf record --off-cpu" gives them to its closing totals.
const falseTimes = 0xffffffff00000000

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

// findSpan tells the filter when the samples start and end, reading the recording through if its header does not say.
func (r *Recording) findSpan(path string) error {
	first, last := r.FirstSample, r.LastSample
	if last == 0 || last >= falseTimes {
		if path == Stdin || r.written.IsZero() {
			return errors.New("--time in percent needs the recording's length, which a stream does not tell: give times in seconds")
		}
		again, err := perfdata.Open(path)
		if err != nil {
			return err
		}
		defer again.Close()
		first, last = math.MaxUint64, 0
		for record := again.Next(); record != nil && r.session.ctx.Err() == nil; record = again.Next() {
			if record.Type == perfdata.RecordSample && record.Time < falseTimes {
				first, last = min(first, record.Time), max(last, record.Time)
			}
			again.Checkpoint()()
		}
	}
	r.session.Filter.SetSpan(first, last)
	return nil
}

func (r *Recording) keep(it *replay.Item) bool {
	record, f := &it.Record, r.session.Filter
	if out, _ := record.Switch(); !it.IsSample() && (!out || record.Type == perfdata.RecordExit) {
		return true // it may end a wait whose start was kept
	}
	timed := it.IsSample() && record.Time < falseTimes
	if timed {
		r.Latest = max(r.Latest, record.Time)
	}
	if f.Active() && (!f.Keep(record, it.Thread) || it.IsSample() && !r.Needed[record.Event.Index]) {
		return false
	}
	if timed {
		r.First, r.Last = min(r.First, record.Time), max(r.Last, record.Time)
	}
	return true
}

// EventName returns the name under which an event is counted. A hybrid CPU's
// copies of an event share one; modifiers stay only if they tell two events apart.
func (r *Recording) EventName(e *perfdata.Event) string {
	if r.names == nil {
		type sibling struct{ base, coreType string }
		spelled, ambiguous := map[sibling]string{}, map[string]bool{}
		for _, e := range r.Events {
			key := sibling{e.BaseName(), e.CoreType()}
			if other, seen := spelled[key]; seen && other != e.Name && key.base != "dummy" {
				ambiguous[key.base] = true
			}
			spelled[key] = e.Name
		}
		for _, e := range r.Events {
			name := e.BaseName()
			switch {
			case e.IsOffCPU():
				name = OffCPU
			case ambiguous[name] && e.CoreType() != "":
				name = strings.Replace(strings.TrimPrefix(e.Name, e.CoreType()+"/"), "/", ":", 1)
				name = strings.TrimSuffix(name, ":")
			case ambiguous[name]:
				name = e.Name
			}
			r.names = append(r.names, name)
		}
	}
	return r.names[e.Index]
}

// OffCPU is the name under which time off the CPU is counted.
const OffCPU = "off-cpu"

// NewWalker returns a walker for the recording's samples.
func (r *Recording) NewWalker() *walk.Walker {
	w := r.session.Sites.NewWalker(r.Arch())
	w.Scan, w.NoKernel = r.session.Scan, r.session.NoKernel
	return w
}

// Duration returns the time from the first sample that was kept to the last.
func (r *Recording) Duration() time.Duration { return time.Duration(r.Last - min(r.First, r.Last)) }

// Start returns when the first sample that was kept was taken, or the zero time.
// Unless perf recorded its clock, that is reckoned back from when the file was last written.
func (r *Recording) Start() time.Time {
	switch {
	case r.First > r.Last:
		return r.written
	case !r.Boot.IsZero():
		return r.Boot.Add(time.Duration(r.First))
	case !r.written.IsZero():
		return r.written.Add(-time.Duration(r.Latest - r.First))
	}
	// A stream is most likely live, and perf's clock starts at about the time of boot.
	stat, _ := os.ReadFile("/proc/stat")
	_, rest, _ := strings.Cut(string(stat), "\nbtime ")
	var boot int64
	if _, err := fmt.Sscan(rest, &boot); err == nil && time.Since(time.Unix(boot, int64(r.Latest))).Abs() < time.Hour {
		return time.Unix(boot, int64(r.First))
	}
	return time.Time{}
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
