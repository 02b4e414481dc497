package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
)

// Generated code that builds no frame record leaves the frame pointer at its caller's, so a chain
// skips that caller. Its instructions are mostly not to be had, so the evidence is in what lies around it.

// Questions about a JIT site. Their answers share Walker.repairs, whose other keys are small.
const (
	askEntry = 1<<32 - 1 - iota
	askSkipped
)

// The answers to askEntry.
const (
	anywhere    = iota // nothing is known
	justEntered        // nothing has been pushed since the call
	inV8               // past the start of a function of V8's
)

// position says what the runtime's name for an innermost frame's code shows of its frame.
func (w *Walker) position(id uint32) uint32 {
	answer, known := w.repairs[[2]uint32{askEntry, id}]
	if known {
		return answer
	}
	site := w.sites.At(id)
	switch label, atStart := site.Module.JITLabel(site.Offset); {
	case atStart, jit.IsJavaDispatch(label):
		answer = justEntered
	case jit.IsV8(label):
		answer = inV8
	}
	w.repairs[[2]uint32{askEntry, id}] = answer
	return answer
}

// noCaller says that nothing was skipped.
const noCaller = 1<<32 - 1

// skippedBefore returns the site to put between any JIT code and a return address, or noCaller.
func (w *Walker) skippedBefore(above *dwarfunwind.Entry) uint32 {
	if above.Rule.Marks&markChain != 0 {
		return noCaller
	}
	key := [2]uint32{askSkipped, above.ID}
	id, known := w.repairs[key]
	if !known {
		id = noCaller
		w.sites.inspect(above.ID, func(p *place) { id = w.calledInstead(above, p) })
		w.repairs[key] = id
	}
	return id
}

// calledInstead returns the function that a call entered, if that cannot have been JIT code.
func (w *Walker) calledInstead(e *dwarfunwind.Entry, p *place) uint32 {
	m := w.sites.At(e.ID).Module
	call, ok := p.Code.CallBefore(p.pc)
	switch {
	case !ok:
		return noCaller
	case byPointer(p.Binary, call):
		if m.IsLibc() && e.Rule.Marks&markRoot != 0 {
			return w.sites.missingCaller // main, or a thread's function
		}
		return noCaller
	}
	f, ok := destination(p.Binary, call)
	if _, viaPLT := p.Stub(call.Target); !ok && (viaPLT || call.Indirect) {
		return w.sites.missingCaller
	}
	if !ok || w.mayJumpToJIT(f, 0) {
		return noCaller
	}
	var calls []insn.Transfer
	for _, t := range w.transfers(f) {
		if t.Kind == insn.Call && byPointer(f.binary, t) {
			calls = append(calls, t)
		}
	}
	site := Site{Module: m, Offset: f.start, Kind: Function}
	if len(calls) == 1 {
		site.Offset, site.Kind = calls[0].Next-back(p.Arch), Return
	}
	site.Offset, ok = p.File.Offset(site.Offset)
	if !ok || len(calls) == 0 {
		return w.sites.missingCaller
	}
	return w.sites.entry(site).ID
}

// mayJumpToJIT reports whether a function can end in a tail call through a pointer.
func (w *Walker) mayJumpToJIT(f function, hops int) bool {
	for _, t := range w.transfers(f) {
		if t.Kind != insn.Jump {
			continue
		}
		// A jump from within a frame is a switch, or leads to the function's cold part.
		if built, _ := f.binary.Code.FromEntry(f.start, f.end, t.Addr); built.Layout != nil {
			continue
		}
		next, ok := destination(f.binary, t)
		if !ok || hops == maxTailCalls || w.mayJumpToJIT(next, hops+1) {
			return true
		}
	}
	return false
}

// repairStub appends the caller that the kernel's chain skipped between JIT code and the next return address.
func (w *Walker) repairStub(below, above *dwarfunwind.Entry, innermost bool) {
	id := w.skippedBefore(above)
	if id == noCaller && (below.Rule.End() == frame.Continue || innermost && w.position(below.ID) == justEntered) {
		id = w.sites.missingCaller
	}
	if id != noCaller {
		w.Frames = append(w.Frames, id)
	}
}

// stubCaller finds the caller of JIT code in the stack copy, where that is not the one that
// the frame pointer leads to. next and end are the result of that step. A gap that it cannot fill, it marks.
func (w *Walker) stubCaller(id uint32, next frame.Core, end frame.End) (frame.Core, bool) {
	var above *dwarfunwind.Entry
	if end == frame.Continue {
		above = w.returnSite(next.PC)
	}
	innermost, gap := SiteKind(w.Cache) == Exact, false
	if innermost {
		caller, r := w.callerOnTop(id)
		if r == doesReach {
			return caller, true
		}
		gap = r == mayReach
	}
	skipped := uint32(noCaller)
	if above != nil {
		skipped = w.skippedBefore(above)
	}
	if w.onX86 && (innermost || above == nil || above.Rule.Marks&markChain == 0) {
		caller, r := w.nativeCaller(id, above, next.SP, skipped != noCaller)
		if r == doesReach {
			return caller, true
		}
		gap = gap || r == mayReach
	}
	if above != nil && (gap || skipped != noCaller) {
		w.Frames = append(w.Frames, w.sites.missingCaller)
	}
	return next, false
}

// callerOnTop judges the return address that an innermost frame has if it has pushed nothing, or only the frame pointer.
func (w *Walker) callerOnTop(id uint32) (frame.Core, reach) {
	caller, word := w.Core, uint64(w.abi.WordSize)
	if !w.onX86 {
		if caller.LR == 0 || w.position(id) != justEntered {
			return caller, cannotReach
		}
		caller.PC, caller.LR = caller.LR, 0
		return caller, doesReach
	}
	top, _ := w.Stack.Word(caller.SP)
	pushedFP := top == caller.FP
	if pushedFP {
		caller.SP += word
		top, _ = w.Stack.Word(caller.SP)
	}
	// A call leaves its return address just below a multiple of 16.
	caller.PC, caller.SP = top, caller.SP+word
	aligned := caller.SP%16 == 0
	e := w.returnSite(top)
	switch {
	case e == nil || !w.followsCall(e):
		return caller, cannotReach
	case pushedFP || w.position(id) == justEntered:
		return caller, doesReach
	case !aligned || w.position(id) == inV8 || !w.sites.At(e.ID).Module.IsJIT():
		return caller, cannotReach
	case w.in.Space.Java: // whose built frames keep the stack aligned
		return caller, doesReach
	}
	return caller, mayReach
}

// nativeCaller searches a JIT frame for a return address into a binary. above is where the frame
// pointer leads, if anywhere, with the stack pointer aboveSP. skips says that it is not the caller.
func (w *Walker) nativeCaller(id uint32, above *dwarfunwind.Entry, aboveSP uint64, skips bool) (frame.Core, reach) {
	word, words := uint64(w.abi.WordSize), uint64(2)
	if skips || above == nil {
		words = 64
	}
	for i := range words {
		slot := w.Core.SP + i*word
		ra, ok := w.Stack.Word(slot)
		if !ok || above != nil && slot >= w.Core.FP {
			break
		}
		if m := w.in.Space.Map.Find(ra); m == nil || m.Module == nil {
			continue
		}
		e := w.returnSite(ra)
		if e == nil || w.reach(e, id) == cannotReach {
			continue
		}
		caller := frame.Core{PC: ra, SP: slot + word, FP: w.Core.FP}
		switch joins, direct := w.joinsChain(e, caller, above, aboveSP); {
		case !joins:
		case above == nil, skips && (direct || i == 0):
			return caller, doesReach
		case skips || caller.SP%16 == 0:
			return caller, mayReach // or an earlier call left it there
		}
	}
	return w.Core, cannotReach
}

// joinsChain reports whether unwinding from a frame leads to the frame pointer's record or, without
// one, to a root. direct says that no call on the way to that record goes through a pointer.
func (w *Walker) joinsChain(e *dwarfunwind.Entry, core frame.Core, above *dwarfunwind.Entry, aboveSP uint64) (joins, direct bool) {
	const enough = 16 // frames in a row that are not the litter of earlier calls
	direct = true
	for range enough {
		if above == nil && (e.Rule.End() == frame.Root || e.Rule.Marks&markRoot != 0) {
			return true, direct
		}
		if e.Rule.Step(&core, &w.Stack) != frame.Continue {
			return false, false
		}
		if above != nil && core.SP >= aboveSP {
			return core.SP == aboveSP, direct
		}
		caller := w.returnSite(core.PC)
		if caller == nil || w.reach(caller, e.ID) == cannotReach {
			return false, false
		}
		direct = direct && w.reach(caller, e.ID) == doesReach
		e = caller
	}
	return true, direct
}

// isGenerated reports whether a site is in JIT code.
func (w *Walker) isGenerated(e *dwarfunwind.Entry) bool {
	return e.Rule.Marks&markChain != 0 || e.Rule.Marks&markDoubted != 0 && w.sites.At(e.ID).Module.IsJIT()
}
