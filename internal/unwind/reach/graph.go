package reach

import (
	"bytes"
	"debug/elf"
	"slices"
	"sync"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// A Graph follows calls and jumps from function to function. Goroutines share one, since decoding is slow.
// The zero value is ready to use.
type Graph struct{ transfers sync.Map }

// MaxTailCalls is how many functions a call is followed through.
const MaxTailCalls = 3

// Transfers returns the calls in a function, its jumps to other functions, and the addresses it computes.
func (g *Graph) Transfers(f place.Range) []insn.Transfer {
	if known, ok := g.transfers.Load(f); ok {
		return known.([]insn.Transfer)
	}
	var found []insn.Transfer
	for t := range f.Binary.Code.Transfers(f.Start, f.End) {
		if t.Kind == insn.Call || t.Kind != insn.Return && (t.Indirect || !f.Holds(f.Binary, t.Target)) {
			found = append(found, t)
		}
	}
	g.transfers.Store(f, found)
	return found
}

// Calls returns those of a function's calls for which keep reports true.
func (g *Graph) Calls(f place.Range, keep func(insn.Transfer) bool) []insn.Transfer {
	var calls []insn.Transfer
	for _, t := range g.Transfers(f) {
		if t.Kind == insn.Call && keep(t) {
			calls = append(calls, t)
		}
	}
	return calls
}

// Reaches reports whether a call or jump in a binary leads to a function:
// directly, through the PLT or the GOT, or by way of tail calls.
func (g *Graph) Reaches(from *object.Binary, t insn.Transfer, to place.Range) bool {
	return g.reaches(from, t, to, 0)
}

func (g *Graph) reaches(from *object.Binary, t insn.Transfer, to place.Range, hops int) bool {
	slot := t.Target
	if !t.Indirect {
		if to.Holds(from, t.Target) {
			return true
		}
		stub, ok := from.Stub(t.Target)
		if !ok {
			return g.leadsTo(from, t.Target, false, to, hops)
		}
		slot = stub.Slot
	}
	name, imported := from.Import(slot)
	if imported.Address != 0 && imported.Name == nil {
		return g.leadsTo(from, imported.Address&^1, imported.Ifunc, to, hops)
	}
	for _, s := range to.Binary.Exports(unversioned(name)) {
		if g.leadsTo(to.Binary, s.Start, s.Type == elf.STT_GNU_IFUNC, to, hops) {
			return true
		}
	}
	return false
}

func unversioned(name []byte) []byte {
	name, _, _ = bytes.Cut(name, []byte("@"))
	return name
}

// leadsTo reports whether the function at addr is to, or jumps to it, or is an ifunc that can choose it.
func (g *Graph) leadsTo(b *object.Binary, addr uint64, ifunc bool, to place.Range, hops int) bool {
	if to.Holds(b, addr) {
		return true
	}
	f, ok := place.RangeAt(b, addr)
	if !ok || hops == MaxTailCalls || makesNoTailCalls(f) {
		return false
	}
	for _, t := range g.Transfers(f) {
		if (t.Kind == insn.Jump && t.Target != 0 || ifunc && t.Kind == insn.Address) && g.reaches(b, t, to, hops+1) {
			return true
		}
	}
	return false
}

// makesNoTailCalls spares reading most Go functions: its compiler ends only its own wrappers with a jump.
func makesNoTailCalls(r place.Range) bool {
	f, isGo := r.Binary.Go.Find(r.Start)
	_, hasFrameSize := f.SPDelta(r.Start) // C code that Go's linker placed has none
	return isGo && hasFrameSize && !f.IsAssembly() && !f.Wrapper && !f.IsGenerated()
}

// jumpsAnywhere reports whether a call enters a function that jumps through a pointer, which may be a tail call.
func (g *Graph) jumpsAnywhere(b *object.Binary, call insn.Transfer) bool {
	f, ok := Destination(b, call)
	return ok && slices.ContainsFunc(g.Transfers(f), func(t insn.Transfer) bool {
		return t.Kind == insn.Jump && ByPointer(b, t)
	})
}

// ByPointer reports whether a call or jump goes where a register or a variable says, and not through the GOT.
func ByPointer(b *object.Binary, t insn.Transfer) bool {
	name, imported := b.Import(t.Target)
	return t.Indirect && name == nil && imported.Address == 0
}

// Destination returns the function that a call enters, if that is in the same binary.
func Destination(b *object.Binary, call insn.Transfer) (place.Range, bool) {
	slot := call.Target
	if !call.Indirect {
		stub, ok := b.Stub(call.Target)
		if !ok {
			return place.RangeAt(b, call.Target)
		}
		slot = stub.Slot
	}
	name, imported := b.Import(slot)
	target := imported.Address
	if exports := b.Exports(name); len(exports) == 1 && exports[0].Type == elf.STT_FUNC {
		target = exports[0].Start
	}
	if target == 0 || imported.Ifunc {
		return place.Range{}, false
	}
	return place.RangeAt(b, target)
}
