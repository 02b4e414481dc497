package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// isSigpage reports whether a module is the page where the kernel keeps 32-bit
// ARM's signal trampolines. It has no file, and they lie in it at random.
func isSigpage(m *module.Module) bool { return m.Kind == module.Opaque && m.Path == "[sigpage]" }

// beforeSigpage fills s for the return address of a trampoline at the very start
// of the page, as an arm64 kernel has: the call that it would follow lies outside.
func (w *Walker) beforeSigpage(addr uint64, s *span) *span {
	distance := back(frame.ARM)
	m := w.in.Space.Map.Find(addr + distance)
	if m == nil || m.Module == nil || !isSigpage(m.Module) {
		return nil
	}
	*s = span{Region: dwarfunwind.Region{Start: addr, Size: 1, Bias: m.Bias + distance, Binary: m.Module.ID}, module: m.Module}
	return s
}

// leaveSigpage steps through the signal frame at SP, if there is one.
func (w *Walker) leaveSigpage() bool {
	var row dwarfunwind.Row
	if w.arch != frame.ARM || !insn.ARMSignalFrame(&w.Stack, w.Core.SP, &row) {
		return false
	}
	w.fullFromCore(len(w.Frames))
	return w.stepFull(&row) == frame.Continue
}
