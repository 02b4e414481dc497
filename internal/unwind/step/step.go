// Package step walks through a sample's stack copy, taking each step by its site's rule.
package step

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/jitframe"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/internal/unwind/scan"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// A Stepper walks stack copies for one goroutine.
type Stepper struct {
	Table   *sites.Table
	Locator *sites.Locator
	Rows    *sites.Rows
	Calls   *reach.Checker
	Shapes  *shape.Shapes
	JIT     *jitframe.Callers
	Scanner *scan.Scanner // nil if no frame may be guessed

	regs      frame.Regs      // see walk.regsAt
	signalRow dwarfunwind.Row // as a local it would be allocated each time
	fromCode  map[uint32]*dwarfunwind.Row
}

// A Result is how a walk went.
type Result struct {
	End     frame.End
	Guessed bool   // a frame was found by scanning
	SP      uint64 // where it ended
}

// A walk is the state of one.
type walk struct {
	*Stepper
	sample *sample.Sample
	list   *frames.List

	// The current frame, and the step that led to it.
	core    frame.Core
	kind    place.Kind
	arrival arrival

	regsAt     int // the index of the frame whose registers are in regs, or -1
	guessed    bool
	prefetched bool // the sites along the frame-pointer chain
}

// An arrival is what is special about the step that led to a frame.
type arrival uint8

const (
	inferred  arrival = rules.Inferred
	byChain   arrival = rules.ByChain
	scanned   arrival = 1 << 6
	unknownSP arrival = 1 << 7
)

// signalFrameSize is more than the kernel's signal frame takes, with the largest vector registers.
const signalFrameSize = 32 << 10

// Walk appends the user frames of a sample that has a copy, and that the Locator is in use for.
// It appends none if the sampled address is in no mapping.
func (st *Stepper) Walk(s *sample.Sample, list *frames.List) Result {
	w := walk{Stepper: st, sample: s, list: list, core: s.Core, kind: place.Exact, regsAt: -1}
	end := w.run()
	return Result{end, w.guessed, w.core.SP}
}

func (w *walk) run() frame.End {
	e := w.Locator.User(w.core.PC, place.Exact)
	if e == nil {
		return frame.Unmapped
	}
	for {
		w.list.Push(e)
		if end := w.leave(e); end != frame.Continue {
			return end
		}
		if w.kind == place.Exact {
			e = w.Locator.User(w.core.PC, place.Exact)
		} else {
			if w.arrival == 0 {
				w.Locator.Run(w.list, &w.core)
			}
			e = w.Locator.Return(w.core.PC)
		}
		if e == nil && w.retakeByCode() {
			e = w.Locator.Return(w.core.PC)
		}
		if e == nil {
			return w.notCode()
		}
	}
}

// notCode says what it means that a step led to an address that is not code.
func (w *walk) notCode() frame.End {
	switch {
	case w.arrival&byChain != 0:
		return frame.NoFramePointer
	case w.guessed, w.arrival&inferred != 0:
		return frame.NoUnwindInfo
	}
	return frame.Corrupt
}

// leave takes the step from the frame just appended.
func (w *walk) leave(e *dwarfunwind.Entry) frame.End {
	if w.arrival == 0 && e.Rule.Marks&^rules.Root == 0 && !e.Rule.Signal() {
		w.list.Note(frames.Unwound, w.core)
		if end := e.Rule.Step(&w.core, &w.sample.Copy); end == frame.Continue || end == frame.Root {
			w.kind = place.Return
			return end
		}
	}
	return w.leaveChecked(e)
}

// leaveChecked is leave where a plain step does not apply, or has failed.
func (w *walk) leaveChecked(e *dwarfunwind.Entry) frame.End {
	list, arrived := w.list, w.arrival
	if arrived&inferred != 0 && !w.Calls.CanBeCaller(e, list.Sites[len(list.Sites)-2]) {
		list.Pop()
		return frame.NoUnwindInfo
	}
	if arrived&scanned != 0 {
		list.Note(frames.Guessed, w.core)
	} else {
		list.Note(frames.Unwound, w.core)
	}
	// That is twice the frames that a copy can hold. Only a loop through signal frames gets there.
	if list.Depth() >= len(w.sample.Copy.Data)/2+16 {
		return frame.DepthLimit
	}

	w.arrival = arrival(e.Rule.Marks) & (inferred | byChain)
	end := w.step(e, arrived)
	w.kind = place.Return
	if end != frame.Continue {
		return w.afterFailure(e, end)
	}
	if e.Rule.Signal() {
		w.kind = place.Exact
		// Inside sigreturn, the kernel may have restored SP but not yet the PC. What was read as a signal frame is then none.
		if list.Depth() == 1 && w.sample.InKernel() && w.core.SP-w.sample.Copy.Base > signalFrameSize {
			return frame.Corrupt
		}
	}
	return frame.Continue
}

// step moves to the caller in the way that a site's rule asks for.
func (w *walk) step(e *dwarfunwind.Entry, arrived arrival) frame.End {
	switch rule := &e.Rule; {
	case rule.Marks&rules.ByChain != 0:
		return w.stepByChain(e.ID)
	case arrived&unknownSP != 0 && rule.End() == frame.Continue:
		return w.stepWithoutSP(e.ID)
	case rule.NeedsRow():
		end := w.stepByRow(e.ID)
		if end == frame.Corrupt && w.retakePastRedZone(e.ID) {
			return frame.Continue
		}
		return end
	default:
		return rule.Step(&w.core, &w.sample.Copy)
	}
}

// stepByChain follows the frame pointer through JIT code.
func (w *walk) stepByChain(id uint32) frame.End {
	s := w.sample
	if s.CPU.MixedLayouts {
		return frame.NoUnwindInfo // there is no telling which layout the code has
	}
	layout := &fpwalk.Layouts(s.CPU.Arch)[0]
	if !w.prefetched { // the chain needs no rules, so the waits for its sites can overlap
		w.prefetched = true
		for ahead := w.core; layout.Step(&ahead, &s.Copy) == frame.Continue; {
			w.Locator.Prefetch(s, ahead.PC&s.Mask-s.CPU.ABI.CallOffset(), place.Return)
		}
	}
	current := jitframe.Frame{Sample: s, Site: id, Core: w.core, Innermost: w.kind == place.Exact}
	end, gap := w.JIT.Step(&current, layout, &w.core)
	if gap {
		w.pushGap(frames.Skipped)
	}
	if end != frame.Continue {
		return end
	}
	w.regsFromCore(len(w.list.Sites))
	if layout.Floats {
		w.arrival |= unknownSP
	}
	return frame.Continue
}

func (w *walk) pushGap(origin frames.Origin) {
	w.list.PushID(w.Table.Missing)
	w.list.Note(origin, frame.Core{})
}

// afterFailure tries the last resorts for a frame whose step has failed, or else gives the true reason.
func (w *walk) afterFailure(e *dwarfunwind.Entry, end frame.End) frame.End {
	if end == frame.NoUnwindInfo && w.leaveSigpage(e.ID) {
		w.kind = place.Exact
		return frame.Continue
	}
	end = w.explain(end)
	if end == frame.Corrupt && w.guessed {
		end = frame.NoUnwindInfo // the guess is the likelier culprit
	}
	undescribed := end == frame.NoUnwindInfo || end == frame.NoBinary || end == frame.NoFramePointer
	if w.Scanner == nil || !undescribed || w.list.HasRoot() {
		return end
	}
	guess, ok := w.Scanner.Caller(w.sample, e, w.core)
	if !ok {
		return end
	}
	if guess.Gap {
		w.pushGap(frames.PassedOver)
	}
	w.core = guess.Core
	w.guessed = true
	w.arrival = scanned
	w.regsFromCore(len(w.list.Sites))
	return frame.Continue
}

// explain corrects the reason for a failed step where the stack pointer had already left the copy.
func (w *walk) explain(end frame.End) frame.End {
	stack := &w.sample.Copy
	height, size := w.core.SP-stack.Base, uint64(len(stack.Data))
	if end != frame.Corrupt && !end.RanOut() || height < size {
		return end
	}
	// Just after a signal frame, the interrupted stack is either right above it or somewhere else.
	if w.list.Depth() > 1 && w.Table.At(w.list.Last()).Kind == place.Exact && height > size+signalFrameSize {
		return frame.OtherStack
	}
	return stack.Miss(w.core.SP)
}
