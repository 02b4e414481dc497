package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

const (
	maxScan   = 2048 // the words of a frame that are searched for its return address
	maxSaved  = 16   // the words below a return address that may hold the caller's frame pointer
	nearEnd   = 256  // the bytes at the end of a full copy in which a step may fail
	lookahead = 3    // the further steps that must bear a guess out
)

// scan guesses the caller of the frame at a site, and reports whether it did.
//
// A stack is littered with the return addresses of calls that are over. So one
// is taken only if its call could have reached the site's function, and if the
// same holds for the next few frames that it leads to.
func (w *Walker) scan(id uint32) bool {
	caller, ok := w.byLikelyRule(id)
	if !ok {
		caller, ok = w.bySearch(id)
	}
	if ok {
		w.Core = caller
		w.guess |= Scanned
		w.pending = w.pending&markTrack | markScanned
		w.fullFromCore(len(w.Frames))
	}
	return ok
}

// likelyRule returns a site's rule or, if it has none, the one that its instructions suggest.
func (w *Walker) likelyRule(e *dwarfunwind.Entry) *dwarfunwind.Rule {
	if e.Rule.End() != frame.NoUnwindInfo || e.Rule.NeedsRow() {
		return &e.Rule
	}
	rule := w.likely[e.ID]
	if rule == nil {
		rule = &e.Rule
		w.sites.inspect(e.ID, func(p *place) {
			if d := (description{abi: p.Arch.ABI()}); d.fromCode(p, true) {
				inferred := d.rule()
				rule = &inferred
			}
		})
		w.likely[e.ID] = rule
	}
	return rule
}

// byLikelyRule looks where the instructions say that the return address is.
func (w *Walker) byLikelyRule(id uint32) (frame.Core, bool) {
	caller := w.Core
	if w.likelyRule(w.sites.entryOf(id)).Step(&caller, &w.Stack) != frame.Continue {
		return caller, false
	}
	e := w.returnSite(caller.PC)
	return caller, e != nil && w.followsCall(e)
}

// support is how well the frames beyond a guess bear it out.
type support uint8

const (
	refuted  support = iota
	untested         // they lead into code that we do not have
	borneOut
)

// A candidate is a caller that a search has found.
type candidate struct {
	core    frame.Core
	support support
	gap     bool // a word that was passed over points into code that we do not have
}

// bySearch tries the link register, and then each word from the stack pointer up.
func (w *Walker) bySearch(id uint32) (frame.Core, bool) {
	var best candidate
	word, gap := uint64(w.abi.WordSize), false
	settles := func(ra, sp uint64) bool {
		e := w.returnSite(ra)
		if e == nil {
			return false
		}
		reach := w.reach(e, id)
		if reach == cannotReach {
			gap = gap || e.Rule.End() == frame.NoBinary
			return false
		}
		c := w.fit(e, frame.Core{PC: ra, SP: sp, FP: w.Core.FP, AltFP: w.Core.AltFP})
		// A call through a pointer with nothing more in its favour is a last resort.
		settled := c.support == borneOut || c.support == untested && reach == doesReach
		if c.gap = gap; settled || c.support > best.support {
			best = c
		}
		return settled
	}
	// After a call, the link register points into the function itself.
	e := w.returnSite(w.Core.LR)
	done := e != nil && (w.sites.At(e.ID).Module != w.sites.At(id).Module || w.reach(e, id) == doesReach) &&
		settles(w.Core.LR, w.Core.SP)
	for slot := w.Core.SP; !done && slot-w.Core.SP < maxScan*word; slot += word {
		ra, ok := w.Stack.Word(slot)
		done = !ok || settles(ra, slot+word)
	}
	if best.support != refuted && best.gap {
		w.pushGap()
	}
	return best.core, best.support != refuted
}

// fit finds the stack and frame pointers with which a guessed caller leads on.
// Its SP comes as the least that it can be.
func (w *Walker) fit(e *dwarfunwind.Entry, caller frame.Core) (best candidate) {
	word, lowest := uint64(w.abi.WordSize), caller.SP
	try := func(sp, fp, alt uint64) {
		if c := (frame.Core{PC: caller.PC, SP: sp, FP: fp, AltFP: alt}); best.support != borneOut && sp >= lowest {
			if s := w.leadsOn(e, c); s > best.support {
				best = candidate{core: c, support: s}
			}
		}
	}
	// A call on x86 puts the return address at the top of the frame. ARM code saves it where it likes.
	align, spread := word, uint64(0)
	switch w.arch {
	case frame.ARM:
		spread = 64
	case frame.ARM64:
		align, spread = 16, 1024
		saved, _ := w.Stack.Word(lowest - 2*word)
		if height, ok := w.recordHeight(e.ID); ok {
			try(saved-height, saved, 0)
			try(caller.FP-height, caller.FP, 0)
			return best
		}
	}
	for sp := (lowest + align - 1) &^ (align - 1); sp-lowest <= spread && best.support != borneOut; sp += align {
		try(sp, caller.FP, caller.AltFP)
		// The callee may have saved a frame pointer and put the register to other uses.
		for i := range uint64(maxSaved) {
			if saved, _ := w.Stack.Word(lowest - (i+2)*word); saved-sp < uint64(len(w.Stack.Data)) {
				try(sp, saved, caller.AltFP)
				try(sp, caller.FP, saved)
			}
		}
	}
	return best
}

// leadsOn takes the next few steps from a frame, to see whether they find likely callers.
func (w *Walker) leadsOn(e *dwarfunwind.Entry, core frame.Core) support {
	for range lookahead {
		rule := w.likelyRule(e)
		switch {
		case rule.End() == frame.Root || rule.Marks&markRoot != 0 && rule.End() != frame.Continue || rule.Signal():
			return borneOut
		case rule.End() != frame.Continue:
			return untested
		case rule.Step(&core, &w.Stack) != frame.Continue:
			if w.Stack.Full && w.Stack.Base+uint64(len(w.Stack.Data))-core.SP < nearEnd {
				return untested
			}
			return refuted
		}
		caller := w.returnSite(core.PC)
		if caller == nil || w.reach(caller, e.ID) == cannotReach && caller.Rule.End() != frame.NoBinary {
			return refuted
		}
		e = caller
	}
	return borneOut
}
