// Package tally is the sink that counts the distinct stacks of recordings, and their time off the CPU.
package tally

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/perfunwind/perfunwind/internal/aggregate/offcpu"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/stitch"
	"github.com/perfunwind/perfunwind/internal/aggregate/timeline"
	"github.com/perfunwind/perfunwind/internal/base/prefetch"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
)

// A Tally is the stacks of the recordings read so far.
type Tally struct {
	Stacks *stacks.Table
	// FirstSamples has, by stack id, the number of the stack's first sample.
	FirstSamples []uint32
	Recordings   []Recording
	// JVMs has the JIT modules of Java processes.
	JVMs map[*module.Module]bool
	// Timeline, if it is set before the first recording, is given every sample and wait.
	Timeline *timeline.Timeline

	filter   *filter.Filter
	stitcher *stitch.Stitcher // if set, Stacks has its drafts for the stacks that ran out, until Stitch
	series   seriesList
	programs map[*module.Module]int64        // samples
	known    atomic.Pointer[stacks.Snapshot] // of Stacks, for the workers

	// The rest is about the recording being read.
	byEvent []uint16      // the series, by event index
	waits   *offcpu.Waits // nil unless it has switches
	number  int64         // of the sample being counted
}

// A Recording is a recording that has been counted. Its Span covers its waits.
type Recording struct {
	pipeline.Recording
	Waits offcpu.Summary
}

// StackPointers is the note on a sample that is to be stitched.
type StackPointers = stitch.Note

// New returns an empty tally, which counts the waits that a filter takes. stitcher may be nil.
func New(f *filter.Filter, stitcher *stitch.Stitcher) *Tally {
	return &Tally{
		Stacks: new(stacks.Table), JVMs: map[*module.Module]bool{},
		filter: f, stitcher: stitcher, programs: map[*module.Module]int64{},
	}
}

// Wants asks for all that has a weight.
func (t *Tally) Wants() pipeline.Wants {
	return pipeline.Wants{Switches: true, Groups: true, LookUp: t.lookUp}
}

// Begin gives a recording's events their series.
func (t *Tally) Begin(h pipeline.Header) error {
	t.byEvent = nil
	for i, e := range h.Events {
		t.byEvent = append(t.byEvent, t.series.sampled(h.Kinds[i], e))
	}
	t.waits = nil
	if h.Switches {
		series := t.series.offCPU()
		t.waits = offcpu.New(t.filter, func(stack *offcpu.Stack, start uint64, length time.Duration) {
			t.addWait(series, stack, start, length)
		})
	}
	if len(t.series.all) > maxSeries {
		return fmt.Errorf("more than %d different events", math.MaxUint16)
	}
	return nil
}

// NewObserver notes stack pointers, if stitching needs them.
func (t *Tally) NewObserver() pipeline.Observer[StackPointers] {
	if t.stitcher == nil {
		return nil
	}
	return func(_ *pipeline.Sample, w pipeline.Walk, note *StackPointers) {
		note.Take(&w.Trace, &w.Decoded.Copy)
	}
}

// Add counts samples.
func (t *Tally) Add(samples []pipeline.Sample, notes []StackPointers) {
	t.countPrograms(samples)
	for i := range samples {
		if ahead := i + prefetchAhead; ahead < len(samples) {
			t.prefetch(&samples[ahead])
		}
		s := &samples[i]
		t.number = s.Number
		if s.Kind != pipeline.Sampled {
			t.waits.Switch(s.Thread, s.Kind, s.Time)
			continue
		}
		key := t.key(s)
		frames, hash := s.Stack, s.Hash
		if t.stitcher != nil {
			frames, hash = t.stitcher.Add(key, frames, hash, &notes[i])
			if !slices.Equal(frames, s.Stack) {
				s.Known = 0
			}
		}
		if t.waits != nil && s.Event.IsSwitch() {
			t.waits.Leaving(s.Thread.TID, offcpu.Stack{Key: key, Frames: frames, Sites: s.Stack})
		}
		for _, weight := range s.Weights {
			key.Series = t.byEvent[weight.Event]
			id := int(s.Known) - 1
			if id < 0 || weight.Event != s.Event.Index {
				id = t.id(key, frames, hash)
			}
			stack := t.Stacks.At(id)
			stack.Count++
			stack.Weight += int64(weight.Amount)
			if t.Timeline != nil {
				t.addMoment(s, id, weight.Amount)
			}
		}
	}
	known := t.Stacks.Snapshot
	t.known.Store(&known)
}

// End follows a recording's last samples.
func (t *Tally) End(r pipeline.Recording) {
	t.known.Store(nil)
	counted := Recording{Recording: r}
	if t.waits != nil {
		t.number = r.Samples
		counted.Waits = t.waits.End(r.Tail)
		counted.Span = r.Span.Union(counted.Waits.Span)
	}
	if first, last, ok := counted.Span.Bounds(); ok && t.Timeline != nil {
		t.Timeline.Cover(first, last)
	}
	t.Recordings = append(t.Recordings, counted)
}

func (t *Tally) key(s *pipeline.Sample) stacks.Key {
	return stacks.Key{Thread: s.Thread.ID, Series: t.byEvent[s.Event.Index], End: s.End, Guess: uint8(s.Guess)}
}

// Entry returns the entry of a sample's stack, in which later passes show. It counts nothing. The tally must not be stitching.
func (t *Tally) Entry(s *pipeline.Sample) *stacks.Stack {
	return t.Stacks.At(t.id(t.key(s), s.Stack, s.Hash))
}

// id returns the id of a stack, which it adds if need be.
func (t *Tally) id(key stacks.Key, frames []uint32, hash uint64) int {
	id := t.Stacks.ID(key, frames, hash)
	if id == len(t.FirstSamples) {
		t.FirstSamples = append(t.FirstSamples, uint32(t.number))
	}
	return id
}

// lookUp finds the stacks that earlier samples had. That is most of the work of counting, and needs no order.
func (t *Tally) lookUp(samples []pipeline.Sample) {
	known := t.known.Load()
	if known == nil {
		return
	}
	var hashes [stacks.PrefetchGroup]uint32
	for group := range slices.Chunk(samples, len(hashes)) {
		for i := range group {
			hashes[i] = t.key(&group[i]).Hash(group[i].Hash)
		}
		known.Prefetch(hashes[:len(group)])
		for i := range group {
			s := &group[i]
			s.Known = uint32(known.Find(t.key(s), s.Stack, s.Hash) + 1)
		}
	}
}

const prefetchAhead = 12 // samples

func (t *Tally) prefetch(s *pipeline.Sample) {
	if s.Known > 0 {
		prefetch.Value(t.Stacks.At(int(s.Known) - 1))
	} else {
		t.Stacks.PrefetchSlot(t.key(s).Hash(s.Hash))
	}
}

// countPrograms takes the samples in runs from one address space, which spares most of them the maps.
func (t *Tally) countPrograms(samples []pipeline.Sample) {
	start := 0
	for i := range samples {
		space := samples[i].Space
		if i+1 < len(samples) && samples[i+1].Space == space {
			continue
		}
		t.programs[space.Program] += int64(i + 1 - start)
		if space.Java && space.JIT != nil {
			t.JVMs[space.JIT] = true
		}
		start = i + 1
	}
}

// Program returns the program in which most samples were taken, or nil. standsFor says which modules count as one.
func (t *Tally) Program(standsFor func(*module.Module) *module.Module) *module.Module {
	samples := map[*module.Module]int64{}
	for m, n := range t.programs {
		if m != nil {
			samples[standsFor(m)] += n
		}
	}
	var program *module.Module
	for m, n := range samples {
		if program == nil || n > samples[program] || n == samples[program] && m.ID < program.ID {
			program = m
		}
	}
	return program
}

// InTimeOrder reports whether the stacks are in the order in which they were taken. A wait's
// stack is counted long after that, and stitching borrows frames from other times.
func (t *Tally) InTimeOrder() bool {
	return t.stitcher == nil && !slices.ContainsFunc(t.series.all, func(s series) bool { return !s.sampled })
}

// Stitch completes the stacks, if the tally has a stitcher. It follows the last recording, and comes before all other passes.
func (t *Tally) Stitch() {
	if t.stitcher == nil {
		return
	}
	table, ids := t.stitcher.Complete(t.Stacks)
	var firstSamples []uint32
	for old, id := range ids {
		if id == len(firstSamples) {
			firstSamples = append(firstSamples, t.FirstSamples[old])
		}
	}
	t.Stacks = table
	t.FirstSamples = firstSamples
	if t.Timeline != nil {
		t.Timeline.Renumber(ids)
	}
}
