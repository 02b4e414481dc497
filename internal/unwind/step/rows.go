package step

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

// A walk tracks only the core registers. These steps take whole rows, and use them all.

// apply takes a step with all registers, and has the core ones follow.
func (w *walk) apply(row *dwarfunwind.Row) frame.End {
	abi := w.sample.CPU.ABI
	end := row.Step(abi, &w.regs, &w.sample.Copy)
	if end == frame.Continue {
		w.core = w.regs.Core(abi)
	}
	return end
}

func (w *walk) regsFromSample(index int) {
	w.sample.UserRegs(w.sample.KernelCPU.Arch, &w.regs)
	w.regsAt = index
}

// regsFromCore forgets all other registers, for a frame that was reached by a step with no row.
func (w *walk) regsFromCore(index int) {
	if w.regsAt < 0 {
		w.regsFromSample(index) // for what no call changes, such as the length of vectors
	}
	abi := w.sample.CPU.ABI
	w.regsAt = index
	w.regs.Known = 0
	w.regs.Set(abi.PC, w.core.PC)
	w.regs.Set(abi.SP, w.core.SP)
	w.regs.Set(abi.FP, w.core.FP)
	w.regs.Set(abi.AltFP, w.core.AltFP)
}

// stepByRow serves the rare rule that needs any register. It first takes the
// steps since the last such rule again, this time with all registers.
func (w *walk) stepByRow(id uint32) frame.End {
	if w.regsAt < 0 {
		w.regsFromSample(w.list.User)
	}
	for ; w.regsAt < len(w.list.Sites)-1; w.regsAt++ {
		row := w.Rows.Of(w.list.Sites[w.regsAt])
		if end := row.Step(w.sample.CPU.ABI, &w.regs, &w.sample.Copy); end != frame.Continue {
			return end
		}
	}
	end := w.apply(w.Rows.Of(id))
	if end == frame.Continue {
		w.regsAt++
	}
	return end
}

// stepWithoutSP takes the step from a frame whose SP is not known, as after a frame-pointer
// step on arm64. The frame's row says where its own record lies, and so where SP was.
func (w *walk) stepWithoutSP(id uint32) frame.End {
	if row := w.Rows.Of(id); row.CFA.Reg == w.sample.CPU.ABI.SP {
		height, ok := w.Shapes.RecordHeight(id, row, w.sample.CPU)
		if !ok {
			return frame.NoUnwindInfo
		}
		w.core.SP = w.core.FP - height
	}
	w.regsFromCore(len(w.list.Sites) - 1)
	return w.stepByRow(id)
}

// leaveSigpage steps through the signal frame at SP, if a site is in the page where the kernel
// keeps its trampolines. That has no file, and they lie in it at random.
func (w *walk) leaveSigpage(id uint32) bool {
	signalFrame := w.sample.CPU.SignalFrame
	if signalFrame == nil || w.Table.Method == rules.Tables || !w.Table.At(id).Module.IsSigpage() {
		return false
	}
	if !signalFrame(&w.sample.Copy, w.core.SP, &w.signalRow) {
		return false
	}
	w.regsFromCore(len(w.list.Sites))
	return w.apply(&w.signalRow) == frame.Continue
}
