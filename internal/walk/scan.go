package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/module"
)

// reach is how surely a return address leads back from a function.
type reach uint8

const (
	cannotReach reach = iota
	mayReach          // its call goes through a pointer, or to code that we cannot see
	doesReach
)

// maxScan is how many words of a frame are searched for its return address.
const maxScan = 1024

// scan guesses the caller of the frame at a site: the nearest return address
// on the stack whose call could have reached the site's function.
func (w *Walker) scan(id uint32) bool {
	word, distance := uint64(w.abi.WordSize), back(w.arch)
	try := func(ra uint64) reach {
		if e := w.entry(ra&w.mask-distance, Return); e != nil {
			return w.reach(e, id)
		}
		return cannotReach
	}
	caller := w.core
	caller.PC, caller.LR = w.core.LR, 0
	found := w.core.LR != 0 && try(w.core.LR) == doesReach && w.shape(id) != Framed && !w.savedOnStack(w.core.LR)
	for slot := w.core.SP; !found && slot-w.core.SP < maxScan*word; slot += word {
		ra, ok := w.stack.Word(slot)
		if !ok {
			break
		}
		if found = try(ra) != cannotReach; found {
			caller.PC, caller.SP = ra, slot+word
			// On arm64 the return address is in a frame record, at the bottom of its frame.
			if fp, _ := w.stack.Word(slot - word); w.arch == frame.ARM64 && fp > slot && fp-slot < maxScan*word {
				caller.FP = fp
				w.pending |= markLoose
			} else if w.arch == frame.ARM64 {
				caller.SP = (caller.SP + 15) &^ 15
			}
		}
	}
	if found {
		w.core = caller
		w.guess |= Scanned
		w.pending = w.pending&(markTrack|markLoose) | markScanned
		w.fullFromCore(len(w.Frames))
	}
	return found
}

// savedOnStack reports whether a value lies in the first few words of the current frame.
func (w *Walker) savedOnStack(v uint64) bool {
	const words = 64
	for i := range uint64(words) {
		if found, _ := w.stack.Word(w.core.SP + i*uint64(w.abi.WordSize)); found == v {
			return true
		}
	}
	return false
}

// reach says whether the call before a return address could have reached a site's function.
func (w *Walker) reach(caller *dwarfunwind.Entry, id uint32) reach {
	r, known := w.reached[[2]uint32{caller.ID, id}]
	if known {
		return r
	}
	callee := w.sites.At(id)
	w.sites.inspect(caller.ID, func(from *place) {
		call, ok := from.Code.CallBefore(from.pc)
		_, viaPLT := from.Stub(call.Target)
		p, end := callee.place()
		switch {
		case !ok:
		case call.Indirect && call.Target == 0:
			r = mayReach
		case callee.Module.Kind == module.JIT:
		case end != frame.Continue: // its binary is missing, so any call out of this one will do
			if call.Indirect || viaPLT {
				r = mayReach
			}
		default:
			if to, ok := p.function(); ok && w.reaches(from.Binary, call, to, 0) {
				r = doesReach
			} else if !ok && mayHold(from, call.Target, call.Indirect || viaPLT, &p) {
				r = mayReach
			}
		}
	})
	w.reached[[2]uint32{caller.ID, id}] = r
	return r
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
