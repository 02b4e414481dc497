package place

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// A symbol need not be where a function is entered: assemblers keep inner labels,
// and compilers split functions up. Stepping from such a place finds a false frame.

// maxLabels is how many labels are passed in search of a function's bounds.
const maxLabels = 64

// FunctionEnd returns where the place's function ends, or 0 if that is not known. Code runs on past a label.
func (p *Place) FunctionEnd() uint64 {
	if f, _ := p.Function(p.Addr); f.Sized {
		return f.End
	}
	return 0
}

// FunctionEntry returns a start for stepping to the place, with the mode bit, and where
// its function ends. The frame is empty there, as it is just after a call.
func (p *Place) FunctionEntry() (entry, end uint64, ok bool) {
	f, ok := p.Function(p.Addr)
	if !ok || f.IsPart() {
		return 0, 0, false
	}
	if fde, _, ok := p.FDE(p.Addr); ok && !f.Stub && (!f.Sized || fde.Start == f.Start) {
		var row dwarfunwind.Row
		err := fde.Row(fde.Start, &row)
		return fde.Start | p.Mode(), fde.End, err == nil && isEmptyFrame(&row, p.CPU.ABI)
	}
	if f.Sized {
		return f.Start | p.Mode(), f.End, p.isEntry(&f)
	}
	end = p.pastLabels(f.End)
	for range maxLabels {
		if p.isEntry(&f) {
			built, _ := p.Code.FromEntry(f.Start|p.Mode(), end, p.Instruction())
			return f.Start | p.Mode(), end, built.Reached
		}
		f, ok = p.Function(f.Start - 1)
		if !ok || f.Sized {
			break
		}
	}
	return 0, 0, false
}

type labelKey uint64

// beforeLabel returns the start of the function that a label is in: the earliest symbol whose code runs on to it.
func (p *Place) beforeLabel(label object.Function) uint64 {
	return insn.Remember(&p.Code, labelKey(label.Start|p.Mode()), func() uint64 {
		start, f := label.Start, label
		for i := 0; i < maxLabels && f.Label; i++ {
			adjacent := f.Start == start
			previous, ok := p.Function(f.Start - 1)
			if !ok || previous.Sized {
				break
			}
			f = previous
			// Past labels that do not lead here, one that does may be another function with a tail call.
			if adjacent || !f.Label {
				if built, _ := p.CodeToProve().FromEntry(f.Start|p.Mode(), label.End, start|p.Mode()); built.Reached {
					start = f.Start
				}
			}
		}
		return start
	})
}

// pastLabels returns where the labels that follow an address end.
func (p *Place) pastLabels(addr uint64) uint64 {
	for range maxLabels {
		f, ok := p.Function(addr)
		if !ok || !f.Label {
			break
		}
		addr = f.End
	}
	return addr
}

// isEntry reports whether the frame is empty at a symbol. The way from there to a return
// settles that. Failing one, a symbol that is declared to be a function is believed.
func (p *Place) isEntry(f *object.Function) bool {
	if _, isGo := p.Go.Find(f.Start); isGo || f.Stub {
		return true
	}
	query := insn.Query{PC: f.Start | p.Mode()}
	if f.Sized {
		query.End = f.End
	}
	var row dwarfunwind.Row
	if p.CodeToProve().Forward(query, &row) {
		return isEmptyFrame(&row, p.CPU.ABI)
	}
	return !f.Label
}

// isEmptyFrame reports whether a row is that of a function which has just been called.
func isEmptyFrame(row *dwarfunwind.Row, abi *frame.ABI) bool {
	cfa := dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: abi.SP}
	if !abi.HasLinkRegister() {
		cfa.Offset = int32(abi.WordSize)
		return row.CFA == cfa
	}
	return row.CFA == cfa && row.RA == abi.LR && row.Reg(abi.LR).How == dwarfunwind.Same
}
