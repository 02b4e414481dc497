package rules

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// fromJIT has compiled code unwound by its frame pointer. Where a jitdump has
// the code, that shows whether there is a frame record.
func (d *Description) fromJIT(site place.Site) {
	d.Marks = ByChain
	d.Source = "frame pointer"
	code, entry, end, pc, ok := site.Module.JITCode(site.Offset)
	if !ok {
		return
	}
	cpu, isReturn := arch.Of(code.Arch), site.Kind == place.Return
	if isReturn && (!cpu.JITFramesReadable || site.Module.Binary() != nil) {
		return
	}
	// V8 calls nothing without a frame, but has some frames built by a call.
	if label, _ := site.Module.JITLabel(site.Offset); jit.IsV8(label) && (isReturn || place.HasCall(&code, entry, pc)) {
		return
	}
	if isReturn {
		pc += cpu.ABI.CallOffset()
	}
	built, ok := code.FromEntry(entry, end, pc)
	if ok && built.Layout == nil && built.Row.Reg(cpu.ABI.FP).How != dwarfunwind.Undefined {
		*d = Description{Row: built.Row, Source: sourceCode, Marks: Inferred, abi: cpu.ABI}
	}
}
