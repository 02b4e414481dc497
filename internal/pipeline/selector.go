package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A selector applies the filter to a recording's items before they are walked, and notes what it took.
type selector struct {
	filter *filter.Filter
	active bool // the filter
	source *replay.Source
	walked []bool // by event index
	whole  Span   // what percentages of time are taken of, if there are any
	// awaitsStart says that times count from the first sample, which is still to come.
	awaitsStart bool
	// inBinary says, by thread, whether its latest switch sample was in a binary that the filter takes.
	inBinary map[int32]bool
	scratch  perfdata.Sample

	taken    Span
	unplaced time.Duration
}

func (s *selector) keep(it *replay.Item) bool {
	record, f := &it.Record, s.filter
	if !it.IsSample() {
		return !s.active || s.passesSwitch(it)
	}
	if s.active && !s.passes(it) {
		return false
	}
	switch {
	case it.Uncounted || record.Time >= perfdata.FalseTimes:
	case it.Waited == 0:
		s.taken.Cover(record.Time, record.Time)
	default:
		for first, last := range f.Parts(it.WaitStart(), record.Time) {
			s.taken.Cover(first, last)
		}
	}
	return true
}

// passesSwitch applies the filter to a context switch or an exit. A wait that starts outside a span may reach into it.
func (s *selector) passesSwitch(it *replay.Item) bool {
	record, f := &it.Record, s.filter
	if s.awaitsStart { // so that no worker is asking the filter when its times are set
		return false
	}
	if out, _ := record.Switch(); !out || record.Type == perfdata.RecordExit { // it may end a wait whose start was kept
		return true
	}
	inBinary := !f.ByBinary() || s.inBinary[it.Thread.TID]
	delete(s.inBinary, it.Thread.TID)
	return f.HasThread(record, it.Thread) && f.HasCPU(record.CPU) && inBinary
}

// passesBinary applies the filter to the binary of a sample's own address.
func (s *selector) passesBinary(it *replay.Item) bool {
	if !s.filter.ByBinary() {
		return true
	}
	passes := s.filter.HasBinary(s.sampledBinary(it))
	if passes && s.source.Switches && it.Record.Event.IsSwitch() {
		s.inBinary[it.Thread.TID] = true
	}
	return passes
}

// sampledBinary returns the path of the binary in which a sample was taken, or "".
func (s *selector) sampledBinary(it *replay.Item) string {
	sample, mode := &s.scratch, it.Record.Mode()
	if !it.Record.Sample(sample) {
		return ""
	}
	if wait, ok := sample.OffCPU(); ok && it.Record.Event.IsOffCPU() {
		mode = perfdata.User
		sample.Callchain = wait.Callchain
		if chain := sample.Chains(mode).User; chain.Len() > 0 {
			sample.IP = chain.At(0)
		}
	}
	switch mode {
	case perfdata.Kernel:
		if m := it.Kernel.Map.Find(sample.IP); m != nil {
			return m.Module.Path
		}
		return it.Kernel.Fallback.Path
	case perfdata.User, perfdata.UnknownMode:
		if m := it.Space.Map.Find(sample.IP); m != nil {
			return cmp.Or(m.Module, it.Space.JIT).Path
		}
	}
	return ""
}

// passes applies the filter to a sample.
func (s *selector) passes(it *replay.Item) bool {
	record, f := &it.Record, s.filter
	if s.awaitsStart && record.Time < perfdata.FalseTimes {
		f.SetStart(record.Time)
	}
	s.awaitsStart = false
	switch {
	case !f.HasThread(record, it.Thread) || !s.walked[record.Event.Index] || !s.passesBinary(it):
		return false
	case record.Time >= perfdata.FalseTimes:
		return s.takesTotal(it)
	case !f.HasCPU(record.CPU):
		return false
	case f.HasTime(record.Time):
		return true
	case it.Waited > 0:
		return f.Within(it.WaitStart(), record.Time) > 0
	}
	it.Uncounted = s.source.Switches && record.Event.IsSwitch()
	return it.Uncounted
}

// takesTotal reports whether the filter takes a closing total, whose waits may have been at any time and on any CPU.
func (s *selector) takesTotal(it *replay.Item) bool {
	f, whole := s.filter, s.whole
	if !whole.some {
		whole = Span{s.source.Earliest, s.source.Latest, true}
	}
	if !f.ByCPU() && f.HasTime(whole.first) && f.Within(whole.first, whole.last) == whole.last-whole.first {
		return true
	}
	s.unplaced += time.Duration(it.Waited)
	return false
}

// hasSwitches reports whether time off the CPU is to be had from a recording's switch records.
func hasSwitches(events []*perfdata.Event) bool {
	has := func(f func(*perfdata.Event) bool) bool { return slices.ContainsFunc(events, f) }
	return has(func(e *perfdata.Event) bool { return e.Switches }) && has((*perfdata.Event).IsSwitch) && !has((*perfdata.Event).IsOffCPU)
}

// wholeSpan returns when the samples start and end, reading the recording through if its header
// does not say. Where waits are counted, they last until the recording's end.
func (in *input) wholeSpan(ctx context.Context) (Span, error) {
	h := &in.reader.Header
	switches := hasSwitches(h.Events)
	inHeader := h.LastSample != 0 && h.LastSample < perfdata.FalseTimes
	switch {
	case inHeader && (!switches || in.isStream()):
		return Span{h.FirstSample, h.LastSample, true}, nil
	case in.isStream():
		return Span{}, errors.New("--time in percent needs the recording's length, which a stream does not tell: give times in seconds, as in +6,+7")
	}
	again, err := perfdata.Open(in.path)
	if err != nil {
		return Span{}, err
	}
	defer again.Close()
	var samples Span
	all := replay.Source{Reader: again}
	for record := again.Next(); record != nil && ctx.Err() == nil; record = again.Next() {
		all.NoteTime(record)
		if record.Type == perfdata.RecordSample && record.Time < perfdata.FalseTimes {
			samples.Cover(record.Time, record.Time)
		}
		again.Checkpoint()()
	}
	if switches {
		samples.last = in.end(&all)
	}
	return samples, nil
}
