package rules

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// fromJIT has compiled code unwound by its frame pointer, unless
// its unwinding record or its instructions show that there is no frame record.
func (d *Description) fromJIT(site place.Site) {
	d.Marks = ByChain
	d.Source = "frame pointer"
	if !site.Module.DescribesJITFrames() {
		return
	}
	site.Module.Guard(func() {
		label, _ := site.Module.JITLabel(site.Offset)
		var table Description
		switch {
		case site.Kind == place.Return && jit.EndsErlangProcess(label):
			*d = Description{End: frame.Root, Source: "the start of an Erlang process"}
		case table.fromJITTable(site):
			if !hasRecord(&table.Row, table.abi) {
				*d = table
				d.Marks = Inferred // a runtime's tables are less tried than a compiler's
			}
		case !jit.IsPHP(label) && !jit.IsReplacement(label): // neither is entered by a call
			d.fromJITCode(site, label)
		}
	})
}

// fromJITTable takes the row from a jitdump's unwinding record, if there is one.
func (d *Description) fromJITTable(site place.Site) bool {
	abi, ok := site.Module.JITRow(site.Offset, &d.Row)
	if ok {
		d.End = frame.Continue
		d.Source = "the jitdump's unwinding record"
		d.abi = abi
	}
	return ok
}

// hasRecord reports whether a row is that of a frame which the frame-pointer chain passes through.
func hasRecord(row *dwarfunwind.Row, abi *frame.ABI) bool {
	fp, ra := row.Reg(abi.FP), row.Reg(row.RA)
	saved := fp.How == dwarfunwind.AtCFA && ra == atCFA(fp.Offset+int32(abi.WordSize))
	return saved && (row.CFA.Reg == abi.FP || abi.HasLinkRegister())
}

// fromJITCode takes the row from a function's instructions, if they are known and build no frame record.
func (d *Description) fromJITCode(site place.Site, label string) {
	code, entry, end, pc, ok := site.Module.JITCode(site.Offset)
	if !ok {
		return
	}
	cpu, isReturn := arch.Of(code.Arch), site.Kind == place.Return
	if isReturn && (!cpu.JITFramesReadable || site.Module.Binary() != nil) {
		return
	}
	// V8 calls nothing without a frame, but has some frames built by a call.
	if jit.IsV8(label) && (isReturn || place.HasCall(&code, entry, pc)) {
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
