// Package scan guesses the caller of a frame that nothing describes.
//
// A stack is littered with the return addresses of calls that are over. So one
// is taken only if its call could have reached the frame's function, and if the
// same holds for the next few frames that it leads to.
package scan

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

const (
	maxScan   = 2048 // the words of a frame that are searched for its return address
	maxSaved  = 16   // the words below a return address that may hold the caller's frame pointer
	nearEnd   = 256  // the bytes at the end of a full copy in which a step may fail
	lookahead = 3    // the further steps that must bear a guess out
)

// A Scanner makes guesses for one goroutine.
type Scanner struct {
	table   *sites.Table
	locator *sites.Locator
	rows    *sites.Rows
	calls   *reach.Checker
	shapes  *shape.Shapes
}

// New returns a scanner for the samples that a locator is used for.
func New(table *sites.Table, locator *sites.Locator, rows *sites.Rows, calls *reach.Checker, shapes *shape.Shapes) *Scanner {
	return &Scanner{table, locator, rows, calls, shapes}
}

// A Guess is a likely caller.
type Guess struct {
	Core    frame.Core
	Gap     bool // a word that was passed over points into code that we do not have
	support support
}

// support is how well the frames beyond a guess bear it out.
type support uint8

const (
	refuted  support = iota
	untested         // they lead into code that we do not have
	borneOut
)

// Caller guesses the caller of the frame at a site.
func (sc *Scanner) Caller(s *sample.Sample, e *dwarfunwind.Entry, core frame.Core) (Guess, bool) {
	search := search{Scanner: sc, sample: s, site: e.ID, core: core}
	search.run()
	return search.best, search.best.support != refuted
}

// A search looks for the caller of one frame.
type search struct {
	*Scanner
	sample *sample.Sample
	site   uint32
	core   frame.Core

	best Guess
	gap  bool // so far
}

// run tries the link register, and then each word from the stack pointer up.
func (s *search) run() {
	// After a call, the link register points into the function itself.
	if e := s.locator.Return(s.core.LR); e != nil {
		elsewhere := s.table.At(e.ID).Module != s.table.At(s.site).Module || s.calls.Reach(e, s.site) == reach.Does
		if elsewhere && s.consider(s.core.LR, s.core.SP) {
			return
		}
	}
	word := uint64(s.sample.Copy.WordSize)
	for i := range uint64(maxScan) {
		slot := s.core.SP + i*word
		ra, ok := s.sample.Copy.Word(slot)
		if !ok || s.consider(ra, slot+word) {
			return
		}
	}
}

// consider weighs a return address, and reports whether that settles the search.
func (s *search) consider(ra, sp uint64) bool {
	e := s.locator.Return(ra)
	if e == nil {
		return false
	}
	verdict := s.calls.Reach(e, s.site)
	if verdict == reach.Cannot {
		s.gap = s.gap || e.Rule.End() == frame.NoBinary
		return false
	}
	guess := s.fit(e, frame.Core{PC: ra, SP: sp, FP: s.core.FP, AltFP: s.core.AltFP})
	guess.Gap = s.gap
	// A call through a pointer with nothing more in its favour is a last resort.
	settled := guess.support == borneOut || guess.support == untested && verdict == reach.Does
	if settled || guess.support > s.best.support {
		s.best = guess
	}
	return settled
}

// fit finds the stack and frame pointers with which a guessed caller leads on.
// Its SP comes as the least that it can be.
func (s *search) fit(e *dwarfunwind.Entry, caller frame.Core) (best Guess) {
	stack, cpu := &s.sample.Copy, s.sample.CPU
	word, lowest := uint64(stack.WordSize), caller.SP
	try := func(sp, fp, alt uint64) {
		if best.support == borneOut || sp < lowest {
			return
		}
		core := frame.Core{PC: caller.PC, SP: sp, FP: fp, AltFP: alt}
		if support := s.leadsOn(e, core); support > best.support {
			best = Guess{Core: core, support: support}
		}
	}
	if cpu.Scan.RecordAnywhere {
		if height, ok := s.shapes.RecordHeight(e.ID, s.rows.Of(e.ID), cpu); ok {
			saved, _ := stack.Word(lowest - 2*word)
			try(saved-height, saved, 0)
			try(caller.FP-height, caller.FP, 0)
			return best
		}
	}
	align := cpu.Scan.Align
	for sp := (lowest + align - 1) &^ (align - 1); sp-lowest <= cpu.Scan.Spread && best.support != borneOut; sp += align {
		try(sp, caller.FP, caller.AltFP)
		// The callee may have saved a frame pointer and put the register to other uses.
		for i := range uint64(maxSaved) {
			if saved, _ := stack.Word(lowest - (i+2)*word); saved-sp < uint64(len(stack.Data)) {
				try(sp, saved, caller.AltFP)
				try(sp, caller.FP, saved)
			}
		}
	}
	return best
}

// leadsOn takes the next few steps from a frame, to see whether they find likely callers.
func (s *search) leadsOn(e *dwarfunwind.Entry, core frame.Core) support {
	stack := &s.sample.Copy
	for range lookahead {
		rule := &e.Rule
		switch {
		case rule.End() == frame.Root || rule.Marks&rules.Root != 0 && rule.End() != frame.Continue || rule.Signal():
			return borneOut
		case rule.End() != frame.Continue:
			return untested
		}
		if rule.Step(&core, stack) != frame.Continue {
			if stack.Full && stack.Base+uint64(len(stack.Data))-core.SP < nearEnd {
				return untested
			}
			return refuted
		}
		caller := s.locator.Return(core.PC)
		if caller == nil || s.calls.Reach(caller, e.ID) == reach.Cannot && caller.Rule.End() != frame.NoBinary {
			return refuted
		}
		e = caller
	}
	return borneOut
}
