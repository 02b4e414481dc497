// Package replay plays a recording to workers: one at a time they take the next
// batch of samples, each with its address space as it then was; in parallel they
// walk them; and in the recording's order they hand in the results.
package replay

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// An Item is a sample, or if the Source asks for them, a context switch or an exit.
type Item struct {
	walk.Input
	Thread *space.Thread
	// Deltas, if not nil, takes the place of the sample's event and period: see Counters.
	Deltas []Delta
	// Waited is the length of the wait that a sample of "perf record --off-cpu" stands for.
	Waited uint64
	// Uncounted marks a sample that Keep took only for the stack of the wait that follows it.
	Uncounted bool
	// Number is how many counted samples came before the item.
	Number int64
}

// IsSample reports whether the item is a sample.
func (it *Item) IsSample() bool { return it.Record.Type == perfdata.RecordSample }

// WaitStart returns when the wait began that ended with the item.
func (it *Item) WaitStart() uint64 { return it.Record.Time - min(it.Waited, it.Record.Time) }

// A Source follows a recording's time order and address spaces.
type Source struct {
	Reader  *perfdata.Reader
	Tracker *space.Tracker
	// Keep, if set, chooses the items. It is called for one at a time, in order.
	Keep func(*Item) bool
	// Switches asks for context switches and exits as well as samples.
	Switches bool
	// Progress, if set, is called after each batch is read.
	Progress func(done, total int64)
	Counters Counters

	// Earliest and Latest are the times of the first and the last record so far, of any type, or 0.
	Earliest, Latest uint64
	// Samples is how many counted samples have been handed out.
	Samples int64
	// Losses has the times at which perf noted that it had lost records, if Switches is set.
	Losses []uint64

	lostRecords, lostSamples uint64
	held                     map[int32][]heldSample // by thread
	heldCount                int
	owners                   owners // nil unless an event IsOffCPU
	scratch                  perfdata.Sample
}

// A heldSample waits for the user part of its call chain.
type heldSample struct {
	Item
	cookie uint64
}

// maxHeld bounds the samples that wait. They wait only while their thread stays in the kernel.
const maxHeld = 1 << 18

// Lost returns how many samples perf lost. It reports a loss when it happens
// and newer versions again in a closing total, so the two are not added.
func (s *Source) Lost() uint64 { return max(s.lostRecords, s.lostSamples) }

// Limits on a batch: enough to make handing it over cheap, and little enough to stay in the CPU's cache.
const (
	batchItems    = 1024
	minBatchBytes = 512 << 10
	maxBatchBytes = 4 << 20
	allBatchBytes = 32 << 20 // of all workers' batches, whose pages are resident
)

// read appends the next batch, of about the given size, to items, and reports whether more may follow.
func (s *Source) read(items []Item, batchBytes int) ([]Item, bool) {
	size := 0
	for len(items) < batchItems && size < batchBytes && !s.Reader.CheckpointDue() {
		r := s.Reader.Next()
		if r == nil {
			return s.releaseAll(items), false
		}
		size += len(r.Body)
		s.NoteTime(r)
		switch r.Type {
		case perfdata.RecordSample:
			items = s.sample(items, r)
		case perfdata.RecordSwitch, perfdata.RecordSwitchCPUWide, perfdata.RecordExit:
			if s.Switches {
				items = s.add(items, r, r.PID, r.TID, 0)
			}
			if r.Type == perfdata.RecordExit {
				s.Tracker.Apply(r)
			}
		case perfdata.RecordLost:
			s.lost(r)
		case perfdata.RecordLostSamples:
			s.lostSamples += r.Lost()
		case perfdata.RecordDeferredChain:
			items = s.release(items, r)
		default:
			s.noteTask(r)
			s.Tracker.Apply(r)
			if s.Tracker.Err() != nil {
				return items, false
			}
		}
	}
	s.Reader.Refill(size)
	return items, true
}

// number numbers a batch. Only then is its order known, since held samples come late.
func (s *Source) number(items []Item) {
	for i := range items {
		it := &items[i]
		it.Number = s.Samples
		if it.IsSample() && !it.Uncounted {
			s.Samples++
		}
	}
}

// NoteTime widens Earliest and Latest to a record's time, if it has a real one.
func (s *Source) NoteTime(r *perfdata.Record) {
	if r.Time > s.Latest && r.Time < perfdata.FalseTimes {
		s.Latest = r.Time
		s.Earliest = cmp.Or(s.Earliest, r.Time)
	}
}

func (s *Source) lost(r *perfdata.Record) {
	s.lostRecords += r.Lost()
	s.Counters.losses++
	if s.Switches {
		s.Losses = append(s.Losses, r.Time)
	}
}

func (s *Source) noteTask(r *perfdata.Record) {
	if s.owners != nil {
		s.owners.note(r)
	}
	if r.Type == perfdata.RecordFork && s.Counters.last != nil {
		s.Counters.forked(r)
	}
}

func (s *Source) add(items []Item, r *perfdata.Record, pid, tid int32, waited uint64) []Item {
	thread, addresses := s.Tracker.Thread(pid, tid)
	items = append(items, Item{})
	it := &items[len(items)-1] // filled in place, which spares two copies
	it.Record = *r
	it.Space = addresses
	it.Kernel = s.Tracker.Kernel()
	it.Thread = thread
	it.Waited = waited
	if s.Keep != nil && !s.Keep(it) {
		return items[:len(items)-1]
	}
	return items
}

func (s *Source) sample(items []Item, r *perfdata.Record) []Item {
	pid, tid := r.PID, r.TID
	var waited, cgroup uint64
	if r.Event.Has(perfdata.SampleCgroup) && r.Sample(&s.scratch) {
		cgroup = s.scratch.Cgroup
	}
	if r.Event.IsOffCPU() && r.Sample(&s.scratch) {
		waited = s.scratch.Period
		if wait, ok := s.scratch.OffCPU(); ok {
			pid, tid = s.owners.of(r, wait)
			waited = wait.Nanoseconds
			cgroup = wait.Cgroup
		}
	}
	if cgroup != 0 {
		s.Tracker.SetCgroup(pid, tid, cgroup)
	}
	deltas := s.readCounters(r) // of every sample, kept or not
	n := len(items)
	items = s.add(items, r, pid, tid, waited)
	if len(items) == n {
		return items
	}
	items[n].Deltas = deltas
	if !r.Event.Deferred || !r.Sample(&s.scratch) {
		return items
	}
	chains := s.scratch.Chains(r.Mode())
	if !chains.Deferred {
		return items
	}
	held := heldSample{items[n], chains.Cookie}
	held.Record.Body = bytes.Clone(r.Body) // it may outlast the reader's buffer
	if s.held == nil {
		s.held = map[int32][]heldSample{}
	}
	s.held[tid] = append(s.held[tid], held)
	s.heldCount++
	if s.heldCount > maxHeld {
		return s.releaseAll(items[:n])
	}
	return items[:n]
}

func (s *Source) readCounters(r *perfdata.Record) []Delta {
	if !r.Event.Has(perfdata.SampleRead) || !r.Sample(&s.scratch) || !s.scratch.HasCounters() {
		return nil
	}
	return s.Counters.read(r, &s.scratch, s.Reader.EventByID)
}

// release lets a thread's held samples go, completing those that a deferred chain belongs to.
func (s *Source) release(items []Item, r *perfdata.Record) []Item {
	cookie, chain, ok := r.DeferredChain()
	for _, held := range s.held[r.TID] {
		if ok && held.cookie == cookie {
			held.UserChain = chain
		}
		items = append(items, held.Item)
		s.heldCount--
	}
	delete(s.held, r.TID)
	return items
}

func (s *Source) releaseAll(items []Item) []Item {
	for _, tid := range slices.Sorted(maps.Keys(s.held)) {
		for _, held := range s.held[tid] {
			items = append(items, held.Item)
		}
	}
	s.held, s.heldCount = nil, 0
	return items
}
