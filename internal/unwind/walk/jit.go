package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
)

// fromJIT has compiled code unwound by its frame pointer. Where a jitdump has
// the code, that shows whether there is a frame record.
func (d *description) fromJIT(site Site) {
	d.marks, d.source = markChain, "frame pointer"
	code, entry, end, pc, ok := site.Module.JITCode(site.Offset)
	if !ok || site.Kind == Return && (code.Arch != frame.AMD64 || site.Module.Binary() != nil) {
		return
	}
	// V8 calls nothing without a frame, but has some frames built by a call.
	if label, _ := site.Module.JITLabel(site.Offset); jit.IsV8(label) && (site.Kind == Return || hasCall(&code, entry, pc)) {
		return
	}
	if site.Kind == Return {
		pc++
	}
	built, ok := code.FromEntry(entry, end, pc)
	if ok && built.Layout == nil && built.Row.Reg(code.Arch.ABI().FP).How != dwarfunwind.Undefined {
		d.row, d.abi, d.end, d.marks, d.source = built.Row, code.Arch.ABI(), frame.Continue, markDoubted, "instructions"
	}
}

func hasCall(code *insn.Code, from, to uint64) bool {
	for t := range code.Transfers(from, to) {
		if t.Kind == insn.Call {
			return true
		}
	}
	return false
}

// largestFrame is more than a runtime puts in one frame.
const largestFrame = 1 << 16

// stepByChain follows the frame pointer through JIT code.
func (w *Walker) stepByChain() frame.End {
	if w.arch == frame.ARM {
		return frame.NoUnwindInfo // there is no telling which layout the code has
	}
	layout := &fpwalk.Layouts(w.arch)[0]
	if !w.chained { // the chain needs no rules, so the waits for its sites can overlap
		w.chained = true
		for ahead := w.Core; layout.Step(&ahead, &w.Stack) == frame.Continue; {
			w.prefetchSite(ahead.PC&w.Mask-w.Back, Return)
		}
	}
	id, caller := w.Frames[len(w.Frames)-1], w.Core
	end := layout.Step(&caller, &w.Stack)
	if end.RanOut() && w.Core.FP-w.Core.SP > largestFrame {
		end = frame.NoFramePointer
	}
	if found, ok := w.stubCaller(id, caller, end); ok {
		caller, end = found, frame.Continue
	} else if w.in.Space.Java && w.skipsInterpreter(id) {
		return frame.JavaNoChain
	}
	if end != frame.Continue {
		return end
	}
	w.Core = caller
	w.fullFromCore(len(w.Frames))
	if layout.CallerSP == 0 {
		w.pending |= markLoose
	}
	return end
}

// skipsInterpreter reports whether a compiled Java method has left the frame pointer at the
// interpreted method that called it. That frame says where its stack ended at the call.
func (w *Walker) skipsInterpreter(id uint32) bool {
	const (
		word          = 8
		smallestFrame = 3 * word // of a compiled method, with the interpreter's copy of its return address
	)
	sp, fp := w.Core.SP, w.Core.FP
	senderSP, _ := w.Stack.Word(fp - word)
	lastSP, _ := w.Stack.Word(fp - 2*word)
	if -lastSP < largestFrame { // newer JVMs count it in words from the frame pointer
		lastSP = fp + lastSP*word
	}
	if w.arch != frame.AMD64 || senderSP-fp >= largestFrame || lastSP < sp+smallestFrame || lastSP >= fp {
		return false
	}
	returnsToJIT := func(slot uint64) bool {
		ra, _ := w.Stack.Word(slot)
		m := w.in.Space.Map.Find(ra)
		return m != nil && m.Module == nil
	}
	if !returnsToJIT(lastSP-word) && !returnsToJIT(lastSP-2*word) { // the second if the stack had to be aligned
		return false
	}
	site := w.sites.At(id)
	label, _ := site.Module.JITLabel(site.Offset)
	return label == "" || jit.IsJavaMethod(label)
}
