// Package offcpu turns context switches into time off the CPU. It pairs each switch out with
// the next switch in. Switches have no stack: that comes from the sample of a switch event just before.
package offcpu

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// A Stack is where a thread waits.
type Stack struct {
	Key    stacks.Key
	Frames []uint32 // as they are counted: sites, or nodes to be stitched
	Sites  []uint32
}

// A Summary describes a recording's time off the CPU.
type Summary struct {
	// Total is the time that was counted. Blind is the part of it for which
	// no sample gave a stack, and Cut the part whose stack is incomplete.
	Total, Blind, Cut time.Duration
	Span              pipeline.Span
	// Open has the threads that were still blocked at the end, the longest first.
	Open []OpenWait
}

// An OpenWait is a wait that the recording does not see end.
type OpenWait struct {
	Thread *space.Thread
	Length time.Duration
	Sites  []uint32
}

// A Counter takes a wait, or one of the parts into which a filter by time has cut it.
type Counter func(stack *Stack, start uint64, length time.Duration)

// Waits follows the threads of one recording.
type Waits struct {
	filter  *filter.Filter
	count   Counter
	threads map[int32]*thread
	summary Summary
}

type thread struct {
	*space.Thread
	stack   Stack
	sampled bool   // the stack is that of the switch under way
	since   uint64 // when it blocked; 0 while it runs
	exited  uint64 // when, or 0
}

// A thread still runs for a moment after its exit record, and then leaves its CPU for good, which
// looks like blocking. A thread that has its id much later is another.
const exitTakesAtMost = uint64(5 * time.Second)

// New returns Waits that call count with the parts of each wait that a filter takes.
func New(f *filter.Filter, count Counter) *Waits {
	return &Waits{filter: f, count: count, threads: map[int32]*thread{}}
}

func (w *Waits) thread(tid int32) *thread {
	if w.threads[tid] == nil {
		w.threads[tid] = new(thread)
	}
	return w.threads[tid]
}

// Leaving copies the stack on which a thread is about to leave its CPU.
func (w *Waits) Leaving(tid int32, stack Stack) {
	t := w.thread(tid)
	t.since = 0 // if it was blocked, its switch in was lost
	t.sampled = true
	t.stack.Key = stack.Key
	t.stack.Frames = append(t.stack.Frames[:0], stack.Frames...)
	t.stack.Sites = append(t.stack.Sites[:0], stack.Sites...)
}

// Switch takes in a context switch or an exit.
func (w *Waits) Switch(who *space.Thread, kind pipeline.Kind, now uint64) {
	if who.TID <= 0 { // the idle task, or one that has gone
		return
	}
	t := w.thread(who.TID)
	switch {
	case kind == pipeline.Exited:
		t.runs()
		t.exited = now
	case kind == pipeline.Resumed:
		w.wake(t, now)
	case kind == pipeline.Preempted || t.exited != 0 && now < t.exited+exitTakesAtMost: // it is not blocked
		t.sampled = false
	default:
		if !t.sampled || t.since != 0 { // or the sample is that of an earlier wait, whose switch in was lost
			*t = thread{stack: Stack{Key: stacks.Key{Thread: who.ID, End: frame.NoCallGraph}}}
		}
		t.Thread = who
		t.since = now
	}
}

func (t *thread) runs() {
	t.since = 0
	t.sampled = false
}

// wake counts a thread's wait, if it is in one.
func (w *Waits) wake(t *thread, now uint64) {
	if t.since != 0 && now > t.since {
		w.take(t, now)
	}
	t.runs()
}

// take counts what the filter takes of a thread's wait, and reports whether that is anything.
func (w *Waits) take(t *thread, until uint64) (taken bool) {
	for first, last := range w.filter.Parts(t.since, until) {
		w.summary.Span.Cover(first, last)
		if last > first {
			w.add(t, first, time.Duration(last-first))
			taken = true
		}
	}
	return taken
}

func (w *Waits) add(t *thread, start uint64, length time.Duration) {
	w.count(&t.stack, start, length)
	w.summary.Total += length
	if !t.sampled {
		w.summary.Blind += length
	} else if t.stack.Key.End != frame.Root {
		w.summary.Cut += length
	}
}

// End counts the threads that were still blocked when the recording ended.
func (w *Waits) End(tail pipeline.Tail) Summary {
	if !tail.AllCPUs {
		return w.summary
	}
	for _, tid := range slices.Sorted(maps.Keys(w.threads)) {
		t := w.threads[tid]
		if t.since == 0 {
			continue
		}
		if next, _ := slices.BinarySearch(tail.Losses, t.since+1); next < len(tail.Losses) {
			w.wake(t, tail.Losses[next]) // its waking may be among what was lost
			continue
		}
		until := max(tail.End, t.since)
		taken := w.take(t, until)
		if !taken && w.filter.HasTime(t.since) {
			w.add(t, t.since, 0) // so that its stack is named
			taken = true
		}
		if taken {
			w.summary.Open = append(w.summary.Open, OpenWait{t.Thread, time.Duration(until - t.since), t.stack.Sites})
		}
	}
	slices.SortStableFunc(w.summary.Open, func(a, b OpenWait) int { return cmp.Compare(b.Length, a.Length) })
	return w.summary
}
