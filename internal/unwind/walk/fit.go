package walk

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// Witness returns what the i-th frame of a stack shows of its module's code, if it shows anything.
func (w *Walker) Witness(frames []uint32, i int, end frame.End) (module.Witness, bool) {
	site := w.sites.At(frames[i])
	if site.Kind == Exact {
		return module.Witness{Offset: site.Offset, Misled: i == len(frames)-1 && end == frame.Corrupt}, true
	}
	kind := module.Returned
	if end == frame.NoFramePointer {
		kind = module.Dropped
	}
	witness, ok := w.sites.ReturnWitness(frames[i], kind)
	if !ok || i == 0 {
		return module.Witness{}, false
	}
	// A chain that nothing checked can hold any pointer to code.
	callee := w.sites.At(frames[i-1])
	if callee.Module.IsJIT() || w.sites.method == Chain && w.Shape(frames[i-1]) != Framed {
		return module.Witness{}, false
	}
	witness.Misled = callee.Module == site.Module && w.reach(w.sites.entryOf(frames[i]), frames[i-1]) == cannotReach
	return witness, true
}

// ReturnWitness returns a site as a witness, if it is a return address that must follow a call.
func (s *Sites) ReturnWitness(id uint32, kind module.WitnessKind) (module.Witness, bool) {
	// Signal trampolines and the roots of threads are returned to without one.
	site, rule := s.At(id), &s.entryOf(id).Rule
	if site.Kind != Return || site.Shift != 0 || rule.Signal() || rule.End() == frame.Root {
		return module.Witness{}, false
	}
	return module.Witness{Offset: site.Offset + back(site.Module.Binary().Arch), Kind: kind}, true
}

// Replace gives the sites of some modules to others that have the same binary. No walk may be under way.
func (s *Sites) Replace(by map[*module.Module]*module.Module) {
	for id, site := range s.All() {
		if m := by[site.Module]; m != nil {
			s.blocks[id/blockSize][id%blockSize].Module = m
		}
	}
}
