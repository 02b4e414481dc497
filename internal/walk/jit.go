package walk

import (
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
)

// fromJIT has compiled code unwound by its frame pointer. Where a jitdump has
// the code, that shows whether an innermost frame is built yet.
func (d *description) fromJIT(site Site) {
	d.marks, d.source = markChain, "frame pointer"
	if site.Kind != Exact {
		return
	}
	code, entry, end, pc, ok := site.Module.JITCode(site.Offset)
	if !ok {
		return
	}
	if built, ok := code.FromEntry(entry, end, pc); ok && built.Layout == nil && built.KeepsFP {
		d.row, d.abi, d.end, d.marks, d.source = built.Row, code.Arch.ABI(), frame.Continue, markDoubted, "instructions"
	}
}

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
	end := layout.Step(&w.Core, &w.Stack)
	if end == frame.Continue {
		if w.fullFromCore(len(w.Frames)); layout.CallerSP == 0 {
			w.pending |= markLoose
		}
	}
	return end
}
