package pipeline

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A batch is the samples that a worker made of some items.
type batch[Note any] struct {
	samples []Sample
	notes   []Note
	// The samples' slices are parts of these. Growing one leaves the earlier parts valid.
	sites   []uint32
	weights []Weight
}

func (b *batch[Note]) reset(n int) {
	b.samples = slices.Grow(b.samples[:0], n)[:n]
	b.notes = slices.Grow(b.notes[:0], n)[:n]
	b.sites = b.sites[:0]
	b.weights = b.weights[:0]
}

// A worker turns items into samples, on one goroutine.
type worker[Note any] struct {
	walker  *walk.Walker
	observe Observer[Note] // or nil
	filter  *filter.Filter
	wanted  []bool         // by event index
	lookUp  func([]Sample) // or nil
}

func newWorker[Note any](r *reading, observe Observer[Note]) *worker[Note] {
	config := &r.session.config
	walker := walk.New(r.session.Sites, r.header.Arch(), walk.Options{Scan: config.Scan, NoKernel: config.NoKernel})
	return &worker[Note]{walker: walker, observe: observe, filter: config.Filter, wanted: r.wanted, lookUp: r.lookUp}
}

func (w *worker[Note]) walk(items []replay.Item, b *batch[Note]) {
	b.reset(len(items))
	for i, decoded := range w.walker.Samples(len(items), func(i int) *walk.Input { return &items[i].Input }) {
		it, s := &items[i], &b.samples[i]
		s.describe(it)
		if s.Kind != Sampled {
			continue
		}
		s.sp = decoded.Copy.Base
		s.copied = uint32(len(decoded.Copy.Data))
		if w.observe == nil {
			stack := w.walker.Walk(decoded)
			b.sites = append(b.sites, stack.Sites...)
			s.setStack(b.sites[len(b.sites)-len(stack.Sites):], stack.Outcome)
		} else {
			trace := w.walker.Trace(decoded)
			b.sites = AppendSites(b.sites, trace.Frames)
			s.setStack(b.sites[len(b.sites)-len(trace.Frames):], trace.Outcome)
			w.observe(s, Walk{trace, decoded, w.walker}, &b.notes[i])
		}
		from := len(b.weights)
		b.weights = w.appendWeights(b.weights, it, decoded.Period)
		s.Weights = b.weights[from:]
	}
	if w.lookUp != nil {
		w.lookUp(b.samples)
	}
}

// AppendSites appends the sites of frames to a stack.
func AppendSites(sites []uint32, frames []walk.Frame) []uint32 {
	for i := range frames {
		sites = append(sites, frames[i].Site)
	}
	return sites
}

// describe sets all that is known of a sample before its walk, and clears the rest.
func (s *Sample) describe(it *replay.Item) {
	*s = Sample{}
	s.Number = it.Number
	s.Time = it.Record.Time
	s.CPU = it.Record.CPU
	s.Thread = it.Thread
	s.Space = it.Space
	s.Event = it.Record.Event
	s.OnlyForWait = it.Uncounted
	if !it.IsSample() {
		s.Kind = switchKind(&it.Record)
	}
}

func (s *Sample) setStack(sites []uint32, outcome walk.Outcome) {
	s.Stack = sites
	s.Hash = stacks.Hash(sites)
	s.End = outcome.End
	s.Guess = outcome.Guess
}

func switchKind(r *perfdata.Record) Kind {
	switch out, preempted := r.Switch(); {
	case r.Type == perfdata.RecordExit:
		return Exited
	case !out:
		return Resumed
	case preempted:
		return Preempted
	}
	return Blocked
}

// appendWeights appends what the filter takes of a sample's weights.
func (w *worker[Note]) appendWeights(weights []Weight, it *replay.Item, period uint64) []Weight {
	if it.Uncounted {
		return weights
	}
	if it.Waited > 0 && it.Record.Time < perfdata.FalseTimes {
		from, to := it.WaitStart(), it.Record.Time
		if taken := w.filter.Within(from, to); taken < to-from {
			period = taken
		}
	}
	if own := it.Record.Event.Index; it.Deltas == nil && w.wanted[own] {
		return append(weights, Weight{own, period})
	}
	for _, delta := range it.Deltas {
		if w.wanted[delta.Event.Index] {
			weights = append(weights, Weight{delta.Event.Index, delta.Amount})
		}
	}
	return weights
}
