package reach

import (
	"debug/elf"
	"slices"
	"sort"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/base/radix"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// Callers finds what may call each function of a binary. It goes by bytes, so a few are no calls at all.
type Callers struct {
	binary *object.Binary
	edges  []edge // by target
}

type edge struct {
	to, from uint32
	jump     bool
}

// NewCallers reads all of a binary's code. It finds nothing where the CPU has no quick way to.
func NewCallers(b *object.Binary) *Callers {
	c := &Callers{binary: b}
	if b.Code.ISA == nil || b.Code.ISA.FindTransfers == nil {
		return c
	}
	imported := map[uint64]uint64{}
	for _, s := range b.File.Sections {
		if s.Flags&elf.SHF_EXECINSTR == 0 || b.InPLT(s.Addr) {
			continue
		}
		b.Code.ISA.FindTransfers(s.Data(), s.Addr, func(t insn.Transfer) {
			to := t.Target
			if t.Indirect || to-s.Addr >= s.Size {
				to = c.resolve(t, imported)
			}
			if to != 0 && (to|t.Addr)>>32 == 0 {
				c.edges = append(c.edges, edge{uint32(to), uint32(t.Addr), t.Kind == insn.Jump})
			}
		})
	}
	radix.Sort(c.edges, func(e edge) uint64 { return uint64(e.to) })
	return c
}

// resolve returns where a transfer that leaves its section leads in the binary, or 0.
func (c *Callers) resolve(t insn.Transfer, known map[uint64]uint64) uint64 {
	if c.binary.File.Load(t.Target) == nil {
		return 0
	}
	if !t.Indirect && !c.binary.InPLT(t.Target) {
		return t.Target
	}
	to, done := known[t.Target]
	if !done {
		f, _ := Destination(c.binary, t)
		to = f.Start
		known[t.Target] = to
	}
	return to
}

// Of returns the functions that may call f, directly or by way of one that jumps to it.
func (c *Callers) Of(f place.Range) []place.Range { return c.appendOf(nil, f, true) }

func (c *Callers) appendOf(callers []place.Range, f place.Range, jumps bool) []place.Range {
	first := sort.Search(len(c.edges), func(i int) bool { return uint64(c.edges[i].to) >= f.Start })
	for _, e := range c.edges[first:] {
		if uint64(e.to) != f.Start {
			break
		}
		switch from, ok := place.RangeAt(c.binary, uint64(e.from)); {
		case !ok:
		case !e.jump:
			if len(callers) == 0 || !slices.Contains(callers[max(len(callers)-64, 0):], from) {
				callers = append(callers, from)
			}
		case jumps && from != f:
			callers = c.appendOf(callers, from, false)
		}
	}
	return callers
}
