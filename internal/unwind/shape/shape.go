// Package shape says whether the frame pointer at a site points at that frame's
// own record. Where it does not, a chain skips the frame's caller, or breaks.
package shape

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// Shape is what a frame is to a frame-pointer chain.
type Shape uint8

// The shapes.
const (
	Unsure Shape = iota // there is no code or table to tell by
	Framed
	Frameless
	Signal // a signal trampoline: the chain omits the interrupted instruction
)

// Shapes finds the shapes of sites.
type Shapes struct {
	table        *sites.Table
	cfaFollowsFP bool
}

// In the table's memo, a Shape has these flags beside it.
const (
	examined = 1 << (8 + iota)
	returnsByLR
)

// New returns a Shapes for sites that ran under a kernel.
func New(table *sites.Table, kernel *arch.CPU) *Shapes {
	return &Shapes{table: table, cfaFollowsFP: kernel.CFAFollowsFP}
}

// OfEntry is Of, without a look at the code where a table's rule is enough.
func (s *Shapes) OfEntry(e *dwarfunwind.Entry) Shape {
	if r := &e.Rule; s.cfaFollowsFP && r.Marks&^rules.Root == 0 && r.End() == frame.Continue && !r.Signal() {
		switch based, saved := r.FP(); {
		case based:
			return Framed
		case !saved, r.HasPoppedFP():
			return Frameless
		}
	}
	return s.Of(e.ID)
}

// Of returns a site's shape.
func (s *Shapes) Of(id uint32) Shape { return Shape(s.examine(id)) }

// ReturnsByLR reports whether a site has no record, and its return address in the link register.
func (s *Shapes) ReturnsByLR(id uint32) bool { return s.examine(id)&returnsByLR != 0 }

func (s *Shapes) examine(id uint32) uint32 {
	slot := s.table.Shapes.Slot(id)
	if known := slot.Load(); known != 0 {
		return known
	}
	found := uint32(examined)
	s.table.At(id).Inspect(func(p *place.Place) {
		shape, inLR := shapeOf(p)
		found |= uint32(shape)
		if shape == Frameless && inLR {
			found |= returnsByLR
		}
	})
	slot.Store(found)
	return found
}

// RecordHeight returns how far above SP the frame pointer is at a site, if its row has the record at a fixed place.
func (s *Shapes) RecordHeight(id uint32, row *dwarfunwind.Row, cpu *arch.CPU) (uint64, bool) {
	savedFP := row.Reg(cpu.ABI.FP)
	height := int(row.CFA.Offset+savedFP.Offset) - fpwalk.Layouts(cpu.Arch)[0].CallerFP
	return uint64(height), row.CFA.Reg == cpu.ABI.SP && savedFP.How == dwarfunwind.AtCFA && s.Of(id) == Framed
}

func shapeOf(p *place.Place) (shape Shape, inLR bool) {
	d, cpu := rules.Best(p), p.CPU
	abi, row := cpu.ABI, &d.Row
	hasRow := d.End == frame.Continue
	f, isGo := p.Go.Find(p.Addr)
	if size, _ := f.SPDelta(p.Addr); d.End == frame.GoSystemStack && p.Kind == place.Exact && size == 0 {
		return Frameless, false // morestack and gogo switch stacks without a frame
	}
	if isGo && cpu.Go.RecordBelowSP {
		if hasRow && row.Reg(abi.LR).How == dwarfunwind.Same {
			return Frameless, true
		}
		return Unsure, false
	}
	switch saved := row.Reg(abi.FP); {
	case !hasRow && d.End != frame.NoUnwindInfo:
		return Unsure, false
	case !hasRow:
	case row.Signal && d.Source != rules.SourceGo:
		return Signal, false
	case cpu.CFAFollowsFP && followsFP(row, abi) && d.Marks&rules.Inferred == 0:
		return Framed, false
	case abi.HasLinkRegister() && row.RA == abi.LR && row.Reg(abi.LR).How == dwarfunwind.Same && saved.How == dwarfunwind.Same:
		return Frameless, true
	case !cpu.MixedLayouts && saved.How == dwarfunwind.Same,
		cpu.CFAFollowsFP && saved.How == dwarfunwind.AtCFA && saved.Offset != int32(-2*abi.WordSize): // not next to the return address
		return Frameless, false
	}

	// The frame pointer has been saved, but that does not say what it now holds.
	if isGo && hasRow && inGoFrame(p, &f) {
		return Framed, false
	}
	if fde, _, ok := p.FDE(p.Addr); ok && cpu.CFAFollowsFP && !isGo && !mayBuildRecord(p, &fde) {
		return Frameless, false
	}
	switch built, ok := builtFrame(p); {
	case built.Layout != nil, !ok && hasRow && row.CFA.Reg == abi.FP:
		return Framed, false
	case !ok && !built.KeepsFP:
		return Unsure, false
	default:
		return Frameless, built.InLR
	}
}

// builtFrame returns what a function's instructions have built by the time that they get to a place.
func builtFrame(p *place.Place) (insn.Frame, bool) {
	entry, end, ok := p.FunctionEntry()
	if !ok {
		return insn.Frame{}, false
	}
	if p.Kind == place.Return {
		if built, _ := p.Code.Prologue(entry, end); built.Layout != nil || !p.CPU.LatePrologues {
			return built, true
		}
	}
	return p.Code.FromEntry(entry, end, p.PC)
}

func followsFP(row *dwarfunwind.Row, abi *frame.ABI) bool {
	return row.CFA.Reg == abi.FP && row.CFA.How != dwarfunwind.IsExpr
}

// mayBuildRecord spares stepping through the many functions that only save the frame
// pointer's register. A compiler has the CFA follow a frame pointer, and assembly sets one at once.
func mayBuildRecord(p *place.Place, fde *dwarfunwind.FDE) bool {
	for _, row := range fde.Rows() {
		if followsFP(row, p.CPU.ABI) {
			return true
		}
	}
	return p.CPU.SetsFramePointer(p.File.From(fde.Start))
}
