package walk

import (
	"bytes"
	"debug/elf"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// A function is a range of a binary's code.
type function struct {
	binary     *module.Binary
	start, end uint64 // start has the Thumb bit
}

func (p *place) function() (function, bool) {
	f, ok := p.Function(p.addr)
	return function{p.Binary, f.Start | p.thumb(), f.End}, ok
}

func (f function) holds(b *module.Binary, addr uint64) bool {
	return b == f.binary && addr|1 >= f.start && addr < f.end
}

// transfers returns the calls in a function, its jumps to other functions, and the addresses it computes.
func (w *Walker) transfers(f function) []insn.Transfer {
	if known, ok := w.sites.transfers.Load(f); ok {
		return known.([]insn.Transfer)
	}
	var found []insn.Transfer
	for t := range f.binary.Code.Transfers(f.start, f.end) {
		if t.Kind == insn.Call || t.Kind != insn.Return && (t.Indirect || !f.holds(f.binary, t.Target)) {
			found = append(found, t)
		}
	}
	w.sites.transfers.Store(f, found)
	return found
}

func functionAt(b *module.Binary, addr uint64) (function, bool) {
	f, ok := b.Function(addr)
	if !ok {
		return function{}, false
	}
	return function{b, b.WithMode(f.Start), f.End}, true
}

// maxTailCalls is how many functions a call is followed through.
const maxTailCalls = 3

// reaches reports whether a call or jump in a binary leads to a function:
// directly, through the PLT or the GOT, or by way of tail calls.
func (w *Walker) reaches(from *module.Binary, t insn.Transfer, to function, hops int) bool {
	slot := t.Target
	if !t.Indirect {
		if to.holds(from, t.Target) {
			return true
		}
		stub, ok := from.Stub(t.Target)
		if !ok {
			return w.leadsTo(from, t.Target, false, to, hops)
		}
		slot = stub.Slot
	}
	name, imported := from.Import(slot)
	if imported.Address != 0 && imported.Name == nil {
		return w.leadsTo(from, imported.Address&^1, imported.Ifunc, to, hops)
	}
	name, _, _ = bytes.Cut(name, []byte("@"))
	for _, s := range to.binary.Exports(name) {
		if w.leadsTo(to.binary, s.Start, s.Type == elf.STT_GNU_IFUNC, to, hops) {
			return true
		}
	}
	return false
}

// leadsTo reports whether the function at addr is to, or jumps to it, or is an ifunc that can choose it.
func (w *Walker) leadsTo(b *module.Binary, addr uint64, ifunc bool, to function, hops int) bool {
	if to.holds(b, addr) {
		return true
	}
	f, ok := functionAt(b, addr)
	if !ok || hops == maxTailCalls {
		return false
	}
	for _, t := range w.transfers(f) {
		if (t.Kind == insn.Jump && t.Target != 0 || ifunc && t.Kind == insn.Address) && w.reaches(b, t, to, hops+1) {
			return true
		}
	}
	return false
}

// repair appends the caller that a chain skipped between a frame with no record and the next return address.
func (w *Walker) repair(below, above uint32) {
	key := [2]uint32{w.functionNumber(below), above}
	id, known := w.repairs[key]
	if !known {
		id = w.sites.missingCaller
		if w.shape(below) != Signal {
			w.sites.inspect(below, func(callee *place) {
				w.sites.inspect(above, func(outer *place) { id = w.restore(callee, outer, w.sites.At(above).Module) })
			})
		}
		w.repairs[key] = id
	}
	w.Frames = append(w.Frames, id)
}

// functionNumber returns the same number for all sites of a function, and for all that are in none.
func (w *Walker) functionNumber(id uint32) uint32 {
	facts := w.factsOf(id)
	if facts.function == 0 {
		var f function
		w.sites.inspect(id, func(p *place) { f, _ = p.function() })
		if w.functions[f] == 0 {
			w.functions[f] = uint32(len(w.functions) + 1)
		}
		facts.function = w.functions[f]
	}
	return facts.function
}

// restore names the skipped caller. It is the function that outer called, if
// that does call the callee: it may instead have jumped to one that did.
func (w *Walker) restore(callee, outer *place, m *module.Module) uint32 {
	missing := w.sites.missingCaller
	to, ok := callee.function()
	call, isCall := outer.Code.CallBefore(outer.pc)
	if !ok || !isCall {
		return missing
	}
	skipped, ok := destination(outer.Binary, call)
	if !ok {
		return missing
	}
	var found []insn.Transfer
	for _, t := range w.transfers(skipped) {
		if t.Kind == insn.Call && w.reaches(skipped.binary, t, to, 0) {
			found = append(found, t)
		}
	}
	site := Site{Module: m, Offset: skipped.start &^ outer.thumb(), Kind: Function}
	switch {
	case len(found) == 0:
		return missing
	case len(found) == 1:
		site.Offset, site.Kind = found[0].Next-back(outer.Arch), Return
	}
	if site.Offset, ok = outer.File.Offset(site.Offset); !ok {
		return missing
	}
	return w.sites.entry(site).ID
}

// destination returns the function that a call enters, if that is in the same binary.
func destination(b *module.Binary, call insn.Transfer) (function, bool) {
	target := call.Target
	if stub, ok := b.Stub(target); ok && !call.Indirect {
		target, call.Indirect = stub.Slot, true
	}
	if call.Indirect {
		name, imported := b.Import(target)
		if exports := b.Exports(name); len(exports) == 1 && exports[0].Type == elf.STT_FUNC {
			imported.Address = exports[0].Start
		}
		if target = imported.Address; target == 0 || imported.Ifunc {
			return function{}, false
		}
	}
	return functionAt(b, target)
}
