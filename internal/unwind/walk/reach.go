package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// reach is how surely a return address leads back from a function.
type reach uint8

const (
	cannotReach reach = iota
	mayReach          // its call goes through a pointer, or to code that we cannot see
	doesReach         // its call names the function, or some import if the function's binary is missing
)

// reach says whether the call before a return address could have reached a site's function.
func (w *Walker) reach(caller *dwarfunwind.Entry, id uint32) reach {
	r, known := w.reached[[2]uint32{caller.ID, id}]
	if known {
		return r
	}
	if caller.Rule.Signal() || isSigpage(w.sites.At(caller.ID).Module) {
		r = mayReach // any function can be a handler
	} else {
		w.sites.inspect(caller.ID, func(from *place) { r = w.callReaches(from, w.sites.At(id)) })
	}
	w.reached[[2]uint32{caller.ID, id}] = r
	return r
}

func (w *Walker) callReaches(from *place, callee Site) reach {
	call, ok := from.Code.CallBefore(from.pc)
	_, viaPLT := from.Stub(call.Target)
	imported := call.Indirect || viaPLT
	p, end := callee.place()
	switch {
	case !ok:
		return cannotReach
	case byPointer(from.Binary, call):
		return mayReach
	case end != frame.Continue: // its binary is missing, so any call out of this one will do
		if imported && callee.Module.Kind == module.File {
			return doesReach
		}
		return cannotReach
	}
	to, bounded := p.function()
	if bounded && w.reaches(from.Binary, call, to, 0) {
		return doesReach
	}
	if !bounded && mayHold(from, call.Target, imported, &p) || w.jumpsAnywhere(from.Binary, call) {
		return mayReach
	}
	return cannotReach
}

// byPointer reports whether a call or jump goes where a register or a variable says, and not through the GOT.
func byPointer(b *module.Binary, t insn.Transfer) bool {
	name, imported := b.Import(t.Target)
	return t.Indirect && name == nil && imported.Address == 0
}

// jumpsAnywhere reports whether a call enters a function that jumps through a pointer, which may be a tail call.
func (w *Walker) jumpsAnywhere(b *module.Binary, call insn.Transfer) bool {
	if f, ok := destination(b, call); ok {
		for _, t := range w.transfers(f) {
			if t.Kind == insn.Jump && byPointer(b, t) {
				return true
			}
		}
	}
	return false
}

// mayHold judges a call to stripped code, whose functions' bounds are unknown:
// there must be a way from the call's target to the place.
func mayHold(from *place, target uint64, imported bool, p *place) bool {
	const largest = 64 << 10
	if from.Binary != p.Binary || imported {
		return imported
	}
	if p.addr-target >= largest {
		return false
	}
	built, _ := p.Code.FromEntry(target|p.thumb(), target+largest, p.pc)
	return built.Reached
}
