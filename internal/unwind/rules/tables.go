package rules

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// A tableEntry is the code that one entry of an unwind table covers.
type tableEntry struct {
	source     string
	start, end uint64
}

// tables has the sources of rows, the most exact first. Each fills in the row of an address, if it has one.
var tables = []func(b *object.Binary, addr uint64, row *dwarfunwind.Row) (tableEntry, bool){
	fromCFI,
	fromEHABI,
}

func lookUp(b *object.Binary, addr uint64, row *dwarfunwind.Row) (tableEntry, bool) {
	for _, table := range tables {
		if entry, ok := table(b, addr, row); ok {
			return entry, true
		}
	}
	return tableEntry{}, false
}

func fromCFI(b *object.Binary, addr uint64, row *dwarfunwind.Row) (tableEntry, bool) {
	fde, section, ok := b.FDE(addr)
	return tableEntry{section, fde.Start, fde.End}, ok && fde.Row(addr, row) == nil
}

const sourceEHABI = ".ARM.exidx"

func fromEHABI(b *object.Binary, addr uint64, row *dwarfunwind.Row) (tableEntry, bool) {
	if b.EHABI == nil {
		return tableEntry{}, false
	}
	e, ok := b.EHABI.Find(addr)
	return tableEntry{sourceEHABI, e.Start, e.End}, ok && e.Row(row) == nil
}

// checkTable looks at the instructions where a table's row can be stale. They replace
// the row or, if only tables may be used, end the walk rather than let it go wrong.
func (d *Description) checkTable(p *place.Place, infer bool) frame.End {
	var correct func(*Description, *place.Place)
	switch {
	case p.Kind == place.Exact && (p.CPU.StaleTables || p.CPU.RealignsStack && isRealigned(&d.Row, d.abi)):
		correct = (*Description).refresh
	case p.CPU.CallsKeepLR && returnsByRegister(&d.Row):
		correct = (*Description).afterOutlined
	default:
		return frame.Continue
	}
	if infer {
		correct(d, p)
		return frame.Continue
	}
	actual := *d
	correct(&actual, p)
	if contradicts(&actual.Row, &d.Row) {
		return d.giveUp()
	}
	return frame.Continue
}

func returnsByRegister(row *dwarfunwind.Row) bool { return row.Reg(row.RA).How == dwarfunwind.Same }

// contradicts reports whether two rows cannot both be right. Those that go by different registers can.
func contradicts(a, b *dwarfunwind.Row) bool {
	return a.CFA.Reg == b.CFA.Reg && a.CFA != b.CFA || returnsByRegister(a) != returnsByRegister(b)
}

// isRealigned reports whether a row is from the prologue or epilogue of a
// frame that GCC realigned, which keeps its CFA in a scratch register.
func isRealigned(row *dwarfunwind.Row, abi *frame.ABI) bool {
	return row.Reg(abi.FP).How == dwarfunwind.AtReg && !row.Signal
}

// refresh replaces a table's row in the innermost frame, where it can be stale:
// EHABI describes no prologue or epilogue, clang 14 on arm64 neither, and GCC
// is off by an instruction or two where it realigns the stack.
func (d *Description) refresh(p *place.Place) {
	if d.Row.Reg(d.Row.RA).How == dwarfunwind.Undefined {
		return
	}
	atCall := func(addr uint64, row *dwarfunwind.Row) bool {
		_, found := lookUp(p.Binary, addr, row)
		return found && !returnsByRegister(row) // see afterOutlined
	}
	if p.Code.Forward(insn.Query{PC: p.PC, End: p.FunctionEnd(), AtCall: atCall}, &d.fresh) {
		// In a prologue, the slot that the epilogue loads the CFA from is not written yet.
		unwritten := p.CPU.RealignsStack && d.Row.CFA.How == dwarfunwind.IsReg && d.fresh.CFA.How == dwarfunwind.AtReg
		if !unwritten {
			d.Row = d.fresh
			d.Source += " and " + sourceCode
		}
		return
	}
	entry, end, ok := p.FunctionEntry()
	if !ok || d.Source != sourceEHABI {
		return
	}
	if built, ok := p.Code.FromEntry(entry, end, p.PC); ok {
		d.Row = built.Row
		d.Source = sourceCode
	}
}

// afterOutlined replaces a row that has the return address in the link register
// during a call. That is how clang describes a leaf that calls a piece outlined
// from it, with the address put aside in a register that the piece leaves alone.
func (d *Description) afterOutlined(p *place.Place) {
	if p.Code.Forward(insn.Query{PC: p.PC, End: p.FunctionEnd()}, &d.fresh) {
		d.Row = d.fresh
		d.Source = sourceCode
		d.Marks |= Inferred
	}
}
