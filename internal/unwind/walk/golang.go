package walk

import (
	"strings"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/gotab"
)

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
func outsideFrame(p *place, f *gotab.Func, size int) bool {
	if p.kind != Exact {
		return false
	}
	if pushed, _ := f.SPDelta(f.Start + 1); p.Arch == frame.AMD64 && pushed == 8 && size == 0 { // PUSHQ BP is one byte long
		return true
	}
	built, ok := p.Code.FromEntry(f.Start, f.End, p.pc)
	return ok && built.Layout == nil && built.Row.CFA.Reg == p.Arch.ABI().SP
}

// isInjected reports whether a signal handler makes it look as if the interrupted instruction had called f.
func isInjected(f *gotab.Func) bool {
	return f.Name == "runtime.asyncPreempt" || f.Name == "runtime.sigpanic" || f.Name == "runtime.sigpanic0" ||
		strings.HasPrefix(f.Name, "runtime.debugCallV")
}

// fromGo makes the row of Go code from its frame size. It reports false for C code that Go's linker placed.
func (d *description) fromGo(p *place, f *gotab.Func) (frame.End, bool) {
	size, ok := f.SPDelta(p.addr)
	if end := goEnd(f); !ok || end != frame.Continue && (end != frame.GoSystemStack || !outsideFrame(p, f, size)) {
		return end, ok
	}
	abi, word := d.abi, int32(d.abi.WordSize)
	at := func(offset int32) dwarfunwind.Loc { return dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: offset} }
	d.row = dwarfunwind.Row{
		CFA: dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: abi.SP, Offset: int32(size)},
		RA:  abi.LR, Signal: isInjected(f),
	}
	switch {
	case abi.LR == frame.NoReg:
		d.row.RA = abi.PC
		d.row.CFA.Offset += word
		d.row.Set(abi.PC, at(-word))
		if p.Arch == frame.AMD64 && size > 0 {
			d.row.Set(abi.FP, at(-2*word))
		}
	case size > 0 && d.row.Signal: // the handler pushed the interrupted LR
		pushed := word
		if p.Arch == frame.ARM64 {
			pushed = 16
		}
		d.row.RA = abi.PC
		d.row.CFA.Offset += pushed
		d.row.Set(abi.PC, at(-d.row.CFA.Offset))
		d.row.Set(abi.LR, at(-pushed))
	case size > 0:
		d.row.Set(abi.LR, at(-int32(size)))
	case d.row.Signal:
		return frame.NoUnwindInfo, true
	}
	return frame.Continue, true
}
