package walk

import (
	"bytes"
	"debug/elf"
	"slices"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// canBeCaller checks a step that was inferred from instructions. If that went wrong, it
// has most likely found the return address of a call that is over, and that went elsewhere.
func (w *Walker) canBeCaller(caller *dwarfunwind.Entry, callee uint32) bool {
	if w.factsOf(callee).caller == caller {
		return true
	}
	pair := [2]uint32{caller.ID, callee}
	can, known := w.callers[pair]
	if !known {
		can = w.followsCall(caller)
		if can && !caller.Rule.Signal() {
			w.sites.inspect(caller.ID, func(from *place) {
				w.sites.inspect(callee, func(to *place) { can = !callAvoids(from, to) })
			})
		}
		w.callers[pair] = can
	}
	if can {
		w.factsOf(callee).caller = caller
	}
	return can
}

// callAvoids reports whether the code proves that the call before a return address does not lead to a place.
func callAvoids(from, to *place) bool {
	call, ok := from.Code.CallBefore(from.pc)
	if !ok || from.kind != Return {
		return false
	}
	slot := call.Target
	if stub, ok := from.Stub(call.Target); ok {
		slot = stub.Slot
	} else if !call.Indirect && from.Binary == to.Binary {
		return to.avoidedBy(call.Entry)
	} else if !call.Indirect {
		return from.Code.Avoids(call.Entry, 0)
	}
	name, _ := from.Import(slot)
	name, _, _ = bytes.Cut(name, []byte("@"))
	if len(name) == 0 {
		return false
	}
	exports := to.Exports(name)
	return len(exports) > 0 && !slices.ContainsFunc(exports, func(s elffile.Symbol) bool {
		return s.Type == elf.STT_GNU_IFUNC || !to.avoidedBy(to.WithMode(s.Start))
	})
}

// avoidedBy reports whether a call of an address in the place's binary cannot lead to it.
func (p *place) avoidedBy(entry uint64) bool {
	if f, ok := p.function(); ok && f.holds(p.Binary, entry) {
		return false
	}
	return p.Code.Avoids(entry, p.instruction())
}

// instruction returns the address of the instruction that is under way at the place.
func (p *place) instruction() uint64 {
	if p.kind == Return {
		if call, ok := p.Code.CallBefore(p.pc); ok {
			return call.Addr
		}
	}
	return p.pc
}
