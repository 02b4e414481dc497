package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/perfdata"
)

// maxDepth is twice the frames that a copy can hold. Only a loop through signal frames gets there.
func maxDepth(stack *frame.Stack) int { return len(stack.Data)/2 + 16 }

// signalFrameSize is more than the kernel's signal frame takes, with the largest vector registers.
const signalFrameSize = 32 << 10

// startCopy starts on the stack copy.
func (w *Walker) startCopy(method Method) frame.End {
	w.Core, w.fullAt = w.sampled, -1
	if method == Chain {
		return w.plainChain()
	}
	if w.aim(Exact); w.Track {
		w.pending = markTrack
	} else if w.inRegion(w.Addr) || w.enter(w.Addr) {
		return frame.Continue
	}
	w.end = w.advance()
	w.noteHabit()
	return w.end
}

// aim says how the PC of the frame in hand was come by, and so where to look it up.
func (w *Walker) aim(kind SiteKind) {
	if w.Addr, w.Cache = w.Core.PC, uint8(kind); kind == Return {
		w.Addr = w.Core.PC&w.Mask - w.Back
	}
}

// advance appends the frame in hand and steps on, until the walk ends or the cache can take over.
func (w *Walker) advance() frame.End {
	for {
		e := w.entry(w.Addr, SiteKind(w.Cache))
		switch {
		case e != nil:
		case len(w.Frames) == w.user:
			return w.unmapped()
		case w.secondOpinion():
			w.aim(Return)
			continue
		default:
			return w.astray()
		}
		w.push(e)
		if e.Rule.Marks&^markRoot|w.pending == 0 && !e.Rule.Signal() {
			if end := e.Rule.Step(&w.Core, &w.Stack); end == frame.Continue || end == frame.Root {
				w.aim(Return)
				return end
			}
		}
		kind, end := w.careful(e)
		if w.aim(kind); end != frame.Continue || w.pending == 0 {
			return end
		}
	}
}

// astray says what it means that a step led to an address that is not code.
func (w *Walker) astray() frame.End {
	switch {
	case w.pending&markChain != 0:
		return frame.NoFramePointer
	case w.guess != 0, w.pending&markDoubted != 0:
		return frame.NoUnwindInfo
	}
	return frame.Corrupt
}

// careful takes the step from the frame just appended, where the fast way does
// not apply or has failed. It also says what kind of site the step leads to.
func (w *Walker) careful(e *dwarfunwind.Entry) (kind SiteKind, end frame.End) {
	rule, before := &e.Rule, w.pending
	if before&markDoubted != 0 && !w.canBeCaller(e, w.Frames[len(w.Frames)-2]) {
		if w.Frames = w.Frames[:len(w.Frames)-1]; w.MarkedAt > len(w.Frames) {
			w.MarkedAt = 0
		}
		return Return, frame.NoUnwindInfo
	}
	if w.Track {
		w.Steps = append(w.Steps, Step{Site: e.ID, Core: w.Core, Scanned: before&markScanned != 0})
	}
	w.pending = before&markTrack | rule.Marks&(markDoubted|markChain)

	switch {
	case len(w.Frames)-w.user >= maxDepth(&w.Stack):
		return Return, frame.DepthLimit
	case rule.Marks&markChain != 0:
		end = w.stepByChain()
	case before&markLoose != 0 && rule.End() == frame.Continue:
		end = w.recoverSP(e)
	case rule.NeedsRow():
		if end = w.stepByRow(e.ID); end == frame.Corrupt && w.stepPastRedZone(e.ID) {
			end = frame.Continue
		}
	case rule.Marks&markRecord != 0:
		caller := w.Core
		if end = rule.Step(&caller, &w.Stack); end == frame.Continue && w.Core.FP != caller.SP-2*uint64(w.abi.WordSize) {
			end = frame.NoUnwindInfo
		} else {
			w.Core = caller
		}
	default:
		end = rule.Step(&w.Core, &w.Stack)
	}

	// Inside sigreturn, the kernel may have restored SP but not yet the PC. What was read as a signal frame is then none.
	if end == frame.Continue && rule.Signal() && len(w.Frames) == w.user+1 && w.in.Record.Mode() == perfdata.Kernel &&
		w.Core.SP-w.Stack.Base > signalFrameSize {
		return Return, frame.Corrupt
	}
	switch {
	case end == frame.Continue && rule.Signal():
		return Exact, end
	case end == frame.Continue:
		return Return, end
	case end == frame.NoUnwindInfo && w.sites.method != Tables && isSigpage(w.sites.At(e.ID).Module) && w.leaveSigpage():
		return Exact, frame.Continue
	}
	if end = w.explain(end); end == frame.Corrupt && w.guess != 0 {
		end = frame.NoUnwindInfo // the guess is the likelier culprit
	}
	if w.Scan && w.MarkedAt == 0 && (end == frame.NoUnwindInfo || end == frame.NoBinary || end == frame.NoFramePointer) {
		if w.scan(e.ID) {
			return Return, frame.Continue
		}
	}
	return Return, end
}

// explain corrects the reason for a failed step where the stack pointer had already left the copy.
func (w *Walker) explain(end frame.End) frame.End {
	sp, stack := w.Core.SP, &w.Stack
	if end != frame.Corrupt && !end.RanOut() || sp-stack.Base < uint64(len(stack.Data)) {
		return end
	}
	// Just after a signal frame, the interrupted stack is either right above it or somewhere else.
	if n := len(w.Frames); n-w.user > 1 && w.sites.At(w.Frames[n-1]).Kind == Exact &&
		sp-stack.Base > uint64(len(stack.Data))+signalFrameSize {
		return frame.OtherStack
	}
	return stack.Miss(sp)
}

// recoverSP takes the step from a frame whose SP is not known, as after a frame-pointer
// step on arm64. The frame's rule says where its own record lies, and so where SP was.
func (w *Walker) recoverSP(e *dwarfunwind.Entry) frame.End {
	if w.row(e.ID).CFA.Reg == w.abi.SP {
		height, ok := w.recordHeight(e.ID)
		if !ok {
			return frame.NoUnwindInfo
		}
		w.Core.SP = w.Core.FP - height
	}
	w.fullFromCore(len(w.Frames) - 1)
	return w.stepByRow(e.ID)
}

// recordHeight returns how far above SP a site's frame record lies, if it has one at a fixed place.
func (w *Walker) recordHeight(id uint32) (uint64, bool) {
	row := w.row(id)
	record := row.Reg(w.abi.FP)
	return uint64(row.CFA.Offset + record.Offset),
		row.CFA.Reg == w.abi.SP && record.How == dwarfunwind.AtCFA && w.shape(id) == Framed
}
