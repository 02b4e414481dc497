package rules

import (
	"strings"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/gotab"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// SourceGo is the Source of a row that was made from a Go function's frame size.
const SourceGo = "Go's tables"

// goEnd says whether a walk ends in a function of Go's runtime. Its roots and
// its stack switches have ordinary frame sizes, which lead to false callers.
func goEnd(f *gotab.Func) frame.End {
	switch {
	case f.Name == "runtime.sigtramp":
		return frame.OtherStack
	case f.TopFrame, f.Name == "runtime.mcall": // after mcall, the goroutine has been put aside
		return frame.Root
	case f.SPWrite:
		return frame.GoSystemStack
	}
	return frame.Continue
}

// outsideFrame reports whether a function that switches stacks is on its caller's, with no frame
// record: before it has built one or switched, or after it has taken it down. A chain skips that caller.
func outsideFrame(p *place.Place, f *gotab.Func, size int) bool {
	if p.Kind != place.Exact {
		return false
	}
	if pushed, _ := f.SPDelta(f.Start + 1); p.CPU.Go.SavesFP && pushed == 8 && size == 0 { // PUSHQ BP is one byte long
		return true
	}
	built, ok := p.Code.FromEntry(f.Start, f.End, p.PC)
	return ok && built.Layout == nil && built.Row.CFA.Reg == p.CPU.ABI.SP
}

// isInjected reports whether a signal handler makes it look as if the interrupted instruction had called f.
func isInjected(f *gotab.Func) bool {
	return f.Name == "runtime.asyncPreempt" || f.Name == "runtime.sigpanic" || f.Name == "runtime.sigpanic0" ||
		strings.HasPrefix(f.Name, "runtime.debugCallV")
}

// fromGo makes the row of Go code from its frame size. It reports false for C code that Go's linker placed.
func (d *Description) fromGo(p *place.Place, f *gotab.Func) (frame.End, bool) {
	size, ok := f.SPDelta(p.Addr)
	if !ok {
		return frame.NoUnwindInfo, false
	}
	if end := goEnd(f); end != frame.Continue && (end != frame.GoSystemStack || !outsideFrame(p, f, size)) {
		return end, true
	}
	abi, row := d.abi, &d.Row
	*row = dwarfunwind.Row{
		CFA: dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: abi.SP, Offset: int32(size)},
		RA:  abi.LR, Signal: isInjected(f),
	}
	switch {
	case !abi.HasLinkRegister():
		word := int32(abi.WordSize)
		row.RA = abi.PC
		row.CFA.Offset += word
		row.Set(abi.PC, atCFA(-word))
		if p.CPU.Go.SavesFP && size > 0 {
			row.Set(abi.FP, atCFA(-2*word))
		}
	case size > 0 && row.Signal: // the handler pushed the interrupted LR
		row.RA = abi.PC
		row.CFA.Offset += p.CPU.Go.InjectedPush
		row.Set(abi.PC, atCFA(-row.CFA.Offset))
		row.Set(abi.LR, atCFA(-p.CPU.Go.InjectedPush))
	case size > 0:
		row.Set(abi.LR, atCFA(-int32(size)))
	case row.Signal:
		return frame.NoUnwindInfo, true
	}
	return frame.Continue, true
}
