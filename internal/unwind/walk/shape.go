package walk

import (
	"bytes"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// Shape says whether the frame pointer at a site points at that frame's own
// record. Where it does not, a chain skips the frame's caller, or breaks.
type Shape uint8

// The shapes.
const (
	Unsure Shape = iota // there is no code or table to tell by
	Framed
	Frameless
	Signal // a signal trampoline: the chain omits the interrupted instruction
)

// facts is what a walker has found out about a site beyond its rule. Each part is worked out on first use.
type facts struct {
	caller                      *dwarfunwind.Entry // the latest that canBeCaller accepted
	function                    uint32             // a number for the site's function, from 1
	shape                       Shape
	inLR                        bool // the link register holds the return address
	afterCall                   bool
	apcs                        bool
	hasShape, hasAfter, hasAPCS bool
}

func (w *Walker) factsOf(id uint32) *facts {
	if int(id) >= len(w.facts) {
		w.facts = append(w.facts, make([]facts, int(id)+1-len(w.facts))...)
	}
	return &w.facts[id]
}

// inspect calls f with a site's place in its binary, if it has one.
func (s *Sites) inspect(id uint32, f func(*place)) {
	if site := s.At(id); !site.Module.IsJIT() {
		site.Module.Guard(func() {
			if p, end := site.place(); end == frame.Continue {
				f(&p)
			}
		})
	}
}

// followsCall reports whether a site can be a return address, as far as its code shows.
func (w *Walker) followsCall(e *dwarfunwind.Entry) bool {
	f := w.factsOf(e.ID)
	if !f.hasAfter {
		f.hasAfter, f.afterCall = true, true
		if e.Rule.End() != frame.Root && !e.Rule.Signal() {
			w.sites.inspect(e.ID, func(p *place) {
				_, afterCall := p.Code.CallBefore(p.pc)
				f.afterCall = afterCall && p.File.IsCode(p.addr) || p.kind != Return
			})
		}
	}
	return f.afterCall
}

// quickShape is shape, without a look at the code where an x86 table's rule is enough.
func (w *Walker) quickShape(e *dwarfunwind.Entry) Shape {
	if r := &e.Rule; r.Marks&^markRoot == 0 && r.End() == frame.Continue && !r.Signal() && w.onX86 {
		switch based, saved := r.FP(); {
		case based:
			return Framed
		case !saved:
			return Frameless
		}
	}
	return w.shape(e.ID)
}

func (w *Walker) shape(id uint32) Shape {
	f := w.factsOf(id)
	if !f.hasShape {
		f.hasShape = true
		w.sites.inspect(id, func(p *place) { f.shape, f.inLR = w.sites.shapeOf(p, w.sites.At(id)) })
	}
	return f.shape
}

func (s *Sites) shapeOf(p *place, site Site) (shape Shape, inLR bool) {
	d := description{abi: p.Arch.ABI()}
	abi, row := d.abi, &d.row
	end := d.choose(p, site.Module, true)
	f, isGo := p.Go.Find(p.addr)
	if size, _ := f.SPDelta(p.addr); end == frame.GoSystemStack && p.kind == Exact && size == 0 {
		return Frameless, false // morestack and gogo switch stacks without a frame
	}
	if isGo && p.Arch == frame.ARM64 { // its record lies below SP
		inLR = end == frame.Continue && row.Reg(abi.LR).How == dwarfunwind.Same
		if inLR {
			return Frameless, true
		}
		return Unsure, false
	}
	hasRow, onX86 := end == frame.Continue, abi.LR == frame.NoReg
	switch saved := row.Reg(abi.FP); {
	case !hasRow && end != frame.NoUnwindInfo:
		return Unsure, false
	case !hasRow:
	case row.Signal && d.source != sourceGo:
		return Signal, false
	case onX86 && row.CFA.Reg == abi.FP && row.CFA.How != dwarfunwind.IsExpr && d.marks&markDoubted == 0:
		return Framed, false
	case !onX86 && row.RA == abi.LR && row.Reg(abi.LR).How == dwarfunwind.Same && saved.How == dwarfunwind.Same:
		return Frameless, true
	case p.Arch != frame.ARM && saved.How == dwarfunwind.Same,
		onX86 && saved.How == dwarfunwind.AtCFA && saved.Offset != int32(-2*abi.WordSize): // not next to the return address
		return Frameless, false
	}

	// The frame pointer has been saved, but that does not say what it now holds.
	if fde, _, ok := p.FDE(p.addr); ok && onX86 && !isGo && !mayBuildRecord(p.Binary, &fde) {
		return Frameless, false
	}
	entry, limit, ok := p.entry()
	var built insn.Frame
	switch {
	case ok && p.kind == Return:
		if built, _ = p.Code.Prologue(entry, limit); built.Layout == nil && p.Arch == frame.ARM64 {
			built, ok = p.Code.FromEntry(entry, limit, p.pc)
		}
	case ok:
		built, ok = p.Code.FromEntry(entry, limit, p.pc)
	}
	switch {
	case built.Layout != nil, !ok && hasRow && row.CFA.Reg == abi.FP:
		return Framed, false
	case !ok && !built.KeepsFP:
		return Unsure, false
	}
	return Frameless, built.InLR
}

// mayBuildRecord spares stepping through the many x86 functions that only save the
// frame pointer's register. A compiler has the CFA follow a frame pointer, and assembly sets one at once.
func mayBuildRecord(b *module.Binary, fde *dwarfunwind.FDE) bool {
	for _, row := range fde.Rows() {
		if row.CFA.Reg == b.Arch.ABI().FP && row.CFA.How != dwarfunwind.IsExpr {
			return true
		}
	}
	start := b.File.From(fde.Start)
	start = start[:min(len(start), 8)] // past an endbr
	// push %rbp; mov %rsp, %rbp, in 64 and in 32 bits
	return bytes.Contains(start, []byte("\x55\x48\x89\xe5")) || bytes.Contains(start, []byte("\x55\x89\xe5"))
}
