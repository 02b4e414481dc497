package session

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A stretch is the time from a first moment to a last.
type stretch struct {
	first, last uint64
	some        bool // it is not empty
}

func (s *stretch) cover(first, last uint64) {
	if !s.some {
		*s = stretch{first, last, true}
	}
	s.first, s.last = min(s.first, first), max(s.last, last)
}

// findSpan tells the filter when the samples start and end, reading the recording through if its header
// does not say. Where waits are counted, they last until the recording's end.
func (r *Recording) findSpan(path string) error {
	samples := stretch{r.FirstSample, r.LastSample, true}
	canReread := path != Stdin && !r.written.IsZero()
	if samples.last == 0 || samples.last >= perfdata.FalseTimes || r.HasSwitches() && canReread {
		if !canReread {
			return errors.New("--time in percent needs the recording's length, which a stream does not tell: give times in seconds")
		}
		again, err := perfdata.Open(path)
		if err != nil {
			return err
		}
		defer again.Close()
		samples = stretch{}
		all := replay.Source{Reader: again}
		for record := again.Next(); record != nil && r.session.ctx.Err() == nil; record = again.Next() {
			all.NoteTime(record)
			if record.Type == perfdata.RecordSample && record.Time < perfdata.FalseTimes {
				samples.cover(record.Time, record.Time)
			}
			again.Checkpoint()()
		}
		if r.HasSwitches() {
			samples.last = r.endOf(&all)
		}
	}
	r.shares = samples
	r.session.Filter.SetSpan(samples.first, samples.last)
	return nil
}

func (r *Recording) keep(it *replay.Item) bool {
	record, f := &it.Record, r.session.Filter
	if !it.IsSample() {
		// A switch in or an exit may end a wait whose start was kept. A wait that starts outside a span may reach into it.
		out, _ := record.Switch()
		return !out || record.Type == perfdata.RecordExit || !f.Active() || f.HasThread(record, it.Thread) && f.HasCPU(record.CPU)
	}
	if f.Active() && !r.passes(it) {
		return false
	}
	if !it.Uncounted && it.Waited == 0 && record.Time < perfdata.FalseTimes {
		r.sampled.cover(record.Time, record.Time)
	}
	return true
}

// passes applies the filter to a sample.
func (r *Recording) passes(it *replay.Item) bool {
	record, f := &it.Record, r.session.Filter
	switch {
	case !f.HasThread(record, it.Thread) || !r.Needed[record.Event.Index]:
		return false
	case record.Time >= perfdata.FalseTimes:
		return r.takesTotal(it)
	case !f.HasCPU(record.CPU):
		return false
	case f.HasTime(record.Time):
		return true
	case it.Waited > 0:
		return f.Within(it.WaitStart(), record.Time) > 0
	}
	it.Uncounted = r.Switches && record.Event.IsSwitch()
	return it.Uncounted
}

// takesTotal reports whether the filter takes a closing total, whose waits may have been at any time and on any CPU.
func (r *Recording) takesTotal(it *replay.Item) bool {
	f, whole := r.session.Filter, r.shares
	if !whole.some {
		whole = stretch{r.Earliest, r.Latest, true}
	}
	if !f.ByCPU() && f.HasTime(whole.first) && f.Within(whole.first, whole.last) == whole.last-whole.first {
		return true
	}
	r.Waits.Unplaced += time.Duration(it.Waited)
	return false
}

// counted returns the stretch that covers the samples and the waits that were kept.
func (r *Recording) counted() stretch {
	all := r.sampled
	if r.waited.some {
		all.cover(r.waited.first, r.waited.last)
	}
	return all
}

// Duration returns the time from the first sample or wait that was kept to the last.
func (r *Recording) Duration() time.Duration {
	all := r.counted()
	return time.Duration(all.last - all.first)
}

// Start returns when the first sample or wait that was kept began, or the zero time.
// Unless perf recorded its clock, that is reckoned back from when the file was last written.
func (r *Recording) Start() time.Time {
	all := r.counted()
	switch {
	case !all.some:
		return r.written
	case !r.Boot.IsZero():
		return r.Boot.Add(time.Duration(all.first))
	case !r.written.IsZero():
		return r.written.Add(-time.Duration(max(r.Latest, all.last) - all.first))
	}
	// A stream is most likely live, and perf's clock starts at about the time of boot.
	stat, _ := os.ReadFile("/proc/stat")
	_, rest, _ := strings.Cut(string(stat), "\nbtime ")
	var boot int64
	if _, err := fmt.Sscan(rest, &boot); err == nil && time.Since(time.Unix(boot, int64(r.Latest))).Abs() < time.Hour {
		return time.Unix(boot, int64(all.first))
	}
	return time.Time{}
}
