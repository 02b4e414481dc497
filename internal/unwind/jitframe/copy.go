package jitframe

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
)

// largestFrame is more than a runtime puts in one frame.
const largestFrame = 1 << 16

// A Frame is a frame of generated code in a sample's stack copy.
type Frame struct {
	Sample    *sample.Sample
	Site      uint32
	Core      frame.Core
	Innermost bool // it was sampled or interrupted, and so may be anywhere in its code
}

// Step moves core, which starts as f's, to the caller, or says why it cannot and leaves it alone.
// gap says that a frame is missing in between.
func (c *Callers) Step(f *Frame, layout *fpwalk.Layout, core *frame.Core) (end frame.End, gap bool) {
	next := f.Core
	end = layout.Step(&next, &f.Sample.Copy)
	if end.RanOut() && f.Core.FP-f.Core.SP > largestFrame {
		end = frame.NoFramePointer
	}
	var above *dwarfunwind.Entry
	if end == frame.Continue {
		above = c.locator.Return(next.PC)
	}
	if above != nil && f.Sample.CPU.JITFramesReadable && c.isReplacement(f.Site) {
		caller, ok := c.pastReplaced(f, next)
		if !ok {
			return frame.NoFramePointer, false
		}
		*core = caller
		return frame.Continue, false
	}
	verdict := c.closerCaller(f, above, next.SP, core)
	if verdict == reach.Does {
		return frame.Continue, false
	}
	gap = above != nil && verdict == reach.May
	if f.Sample.Input.Space.Java && c.skipsInterpreter(f) {
		return frame.JavaNoChain, gap
	}
	if end == frame.Continue {
		*core = next
	}
	return end, gap
}

// closerCaller says whether a frame has a caller before above, which is where its frame pointer
// leads, if anywhere. It sets core to that caller's registers if it surely does.
func (c *Callers) closerCaller(f *Frame, above *dwarfunwind.Entry, aboveSP uint64, core *frame.Core) reach.Verdict {
	best := reach.Cannot
	if f.Innermost {
		caller, verdict := c.callerOnTop(f)
		if verdict == reach.Does {
			*core = caller
			return verdict
		}
		best = verdict
	} else if f.Sample.CPU.JITFramesReadable && c.mayLackRecord(f.Site) {
		best = c.framelessCaller(f)
	}
	skips := above != nil && c.skipBefore(above).proved
	if skips {
		best = reach.May
	}
	if !f.Sample.CPU.ABI.HasLinkRegister() && (f.Innermost || above == nil || above.Rule.Marks&rules.ByChain == 0) {
		caller, verdict := c.nativeCaller(f, above, aboveSP, skips)
		if verdict == reach.Does {
			*core = caller
		}
		best = max(best, verdict)
	}
	return best
}

// callerOnTop judges the return address that an innermost frame has if it has pushed nothing, or only the frame pointer.
func (c *Callers) callerOnTop(f *Frame) (frame.Core, reach.Verdict) {
	caller, stack := f.Core, &f.Sample.Copy
	if f.Sample.CPU.ABI.HasLinkRegister() {
		if caller.LR == 0 || c.position(f.Site) != justEntered {
			return caller, reach.Cannot
		}
		caller.PC = caller.LR
		caller.LR = 0
		return caller, reach.Does
	}
	word := uint64(stack.WordSize)
	top, _ := stack.Word(caller.SP)
	pushedFP := top == caller.FP
	if pushedFP {
		caller.SP += word
	}
	caller.PC, _ = stack.Word(caller.SP)
	caller.SP += word
	aligned := caller.SP%16 == 0 // as a call leaves it
	e := c.locator.Return(caller.PC)
	switch {
	case e == nil || !c.calls.FollowsCall(e):
		return caller, reach.Cannot
	case pushedFP || c.position(f.Site) == justEntered:
		return caller, reach.Does
	case !aligned || !c.IsGenerated(e) || c.position(f.Site) == inV8:
		return caller, reach.Cannot
	case f.Sample.Input.Space.Java: // whose built frames keep the stack aligned
		return caller, reach.Does
	}
	return caller, reach.May
}

// nativeCaller searches a JIT frame for a return address into a binary. above is where the frame
// pointer leads, if anywhere, with the stack pointer aboveSP. skips says that it is not the caller.
func (c *Callers) nativeCaller(f *Frame, above *dwarfunwind.Entry, aboveSP uint64, skips bool) (frame.Core, reach.Verdict) {
	stack := &f.Sample.Copy
	word, words := uint64(stack.WordSize), uint64(2)
	if skips || above == nil {
		words = 64
	}
	for i := range words {
		slot := f.Core.SP + i*word
		ra, ok := stack.Word(slot)
		if !ok || above != nil && slot >= f.Core.FP {
			break
		}
		if m := f.Sample.Input.Space.Map.Find(ra); m == nil || m.Module == nil {
			continue
		}
		e := c.locator.Return(ra)
		if e == nil || c.calls.Reach(e, f.Site) == reach.Cannot {
			continue
		}
		caller := frame.Core{PC: ra, SP: slot + word, FP: f.Core.FP}
		switch joins, direct := c.joinsChain(stack, e, caller, above, aboveSP); {
		case !joins:
		case above == nil, skips && (direct || i == 0):
			return caller, reach.Does
		case skips || caller.SP%16 == 0:
			return caller, reach.May // or an earlier call left it there
		}
	}
	return f.Core, reach.Cannot
}

// joinsChain reports whether unwinding from a frame leads to the frame pointer's record or, without
// one, to a root. direct says that no call on the way to that record goes through a pointer.
func (c *Callers) joinsChain(
	stack *frame.Stack, e *dwarfunwind.Entry, core frame.Core, above *dwarfunwind.Entry, aboveSP uint64,
) (joins, direct bool) {
	const enough = 16 // frames in a row that are not the litter of earlier calls
	direct = true
	for range enough {
		if above == nil && (e.Rule.End() == frame.Root || e.Rule.Marks&rules.Root != 0) {
			return true, direct
		}
		if e.Rule.Step(&core, stack) != frame.Continue {
			return false, false
		}
		if above != nil && core.SP >= aboveSP {
			return core.SP == aboveSP, direct
		}
		caller := c.locator.Return(core.PC)
		if caller == nil {
			return false, false
		}
		verdict := c.calls.Reach(caller, e.ID)
		if verdict == reach.Cannot {
			return false, false
		}
		direct = direct && verdict == reach.Does
		e = caller
	}
	return true, direct
}

// skipsInterpreter reports whether a compiled Java method has left the frame pointer at the
// interpreted method that called it. That frame says where its stack ended at the call.
func (c *Callers) skipsInterpreter(f *Frame) bool {
	const (
		word          = 8
		smallestFrame = 3 * word // of a compiled method, with the interpreter's copy of its return address
	)
	stack, fp := &f.Sample.Copy, f.Core.FP
	senderSP, _ := stack.Word(fp - word)
	lastSP, _ := stack.Word(fp - 2*word)
	if -lastSP < largestFrame { // newer JVMs count it in words from the frame pointer
		lastSP = fp + lastSP*word
	}
	if !f.Sample.CPU.JITFramesReadable || senderSP-fp >= largestFrame || lastSP < f.Core.SP+smallestFrame || lastSP >= fp {
		return false
	}
	returnsToJIT := func(slot uint64) bool {
		ra, _ := stack.Word(slot)
		m := f.Sample.Input.Space.Map.Find(ra)
		return m != nil && m.Module == nil
	}
	if !returnsToJIT(lastSP-word) && !returnsToJIT(lastSP-2*word) { // the second if the stack had to be aligned
		return false
	}
	site := c.table.At(f.Site)
	label, _ := site.Module.JITLabel(site.Offset)
	return label == "" || jit.IsJavaMethod(label)
}
