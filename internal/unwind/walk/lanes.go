package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// numLanes is how many samples are walked side by side.
const numLanes = 3

// A lane is one sample and its walk. Its Frames has site ids, the innermost
// first. Only roots are passed with Marks, so MarkedAt is just past the last root, or 0.
type lane struct {
	dwarfunwind.Lane
	Tag    int // see Add
	Sample perfdata.Sample
	Stack  frame.Stack
	// Steps has the user frames of the last walk of the stack copy, if Track is set.
	Steps []Step

	in      *Input
	waits   bool       // it is loaded and not yet started
	whole   bool       // the sample could be decoded
	hasCopy bool       // see HasCopy
	arch    frame.Arch // its task's, if it has registers
	abi     *frame.ABI
	sampled frame.Core

	end     frame.End
	module  *module.Module // of Region
	space   *space.Space   // in which Region holds, also for the next sample
	user    int            // where the user frames start
	guess   Guess
	chained bool  // it has followed a frame pointer
	pending uint8 // the marks of the step that led to this frame
	// All registers of the frame at index fullAt. They are brought forward only when a rule needs them.
	fullAt int
	full   frame.Regs
}

// Add takes a sample to walk, and gives that walk a tag. It reports whether
// an earlier walk has ended, which is then in hand. Its Frames have the kernel's first.
func (w *Walker) Add(in *Input, tag int) bool {
	w.Load(in)
	w.Tag, w.waits = tag, true
	w.prefetchWalk()
	return w.startNext() || w.busy == numLanes && w.run()
}

// Finish goes on until a walk ends, which is then in hand. It reports false if none is left.
func (w *Walker) Finish() bool { return w.next.waits && w.startNext() || w.run() }

// startNext starts the sample that waits, if one does, and reports whether that was all of its walk.
func (w *Walker) startNext() bool {
	w.lane, w.next = w.next, w.lanes[w.busy]
	w.lanes[w.busy], w.running[w.busy] = w.lane, &w.Lane
	if !w.waits {
		return false
	}
	if w.waits, w.end = false, w.start(); w.end != frame.Continue {
		return true
	}
	w.SetStack(&w.Stack)
	w.busy++
	return false
}

// run goes on until a walk ends, and reports false if none is under way.
// The cache takes the walks through plain frames by itself, and advance past each other one.
func (w *Walker) run() bool {
	for i := w.turn; w.busy > 0; {
		var e *dwarfunwind.Entry
		i, e = dwarfunwind.RunLanes(&w.caches, w.running[:w.busy], min(i, w.busy-1), markRoot)
		switch w.lane = w.lanes[i]; {
		case e != nil && e.Rule.End() == frame.Root:
			w.push(e)
			w.end = frame.Root
		case !w.inRegion(w.Addr) && w.enter(w.Addr):
			continue
		default:
			if w.end = w.advance(); w.end == frame.Continue {
				continue
			}
		}
		w.noteHabit()
		w.busy, w.turn = w.busy-1, i
		w.lanes[i], w.lanes[w.busy] = w.lanes[w.busy], w.lane
		w.running[i], w.running[w.busy] = w.running[w.busy], &w.Lane
		return true
	}
	return false
}
