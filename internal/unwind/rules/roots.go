package rules

import (
	"bytes"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

// inEntry reports whether a place without tables is in the code at the binary's entry point, or at a fiber's.
func inEntry(p *place.Place) bool {
	const size = 128 // the loader's has several labels, and no symbol when stripped
	f, known := p.Function(p.Addr)
	if known && p.Kind == place.Return && startsFibers(f.Name) {
		return true
	}
	if p.Entry == 0 {
		return false
	}
	end := p.Entry + size
	switch {
	case known && f.Sized:
		return f.Start == p.Entry
	case known && f.Start == p.Entry:
		end = f.End // it may stretch over functions whose symbols are gone
	case p.Addr-p.Entry >= size:
		return false
	}
	built, _ := p.Code.FromEntry(p.Entry|p.Mode(), end, p.Instruction())
	return built.Reached
}

// startsFibers recognises Boost's function that makes a fiber, of which PHP and others have copies. It
// calls nothing when it is called, so a return address in it is the one that it puts at the root of the new stack.
func startsFibers(name []byte) bool { return bytes.HasSuffix(name, []byte("make_fcontext")) }

// startsContext reports whether a return address is a function's first instruction
// with no call before it, as makecontext leaves at the root of a coroutine.
func startsContext(p *place.Place) bool {
	start := p.PC &^ p.Mode()
	if fde, _, ok := p.FDE(start); p.Kind != place.Return || !ok || fde.Start != start || fde.IsSignal() {
		return false
	}
	_, afterCall := p.Code.CallBefore(p.PC)
	return !afterCall
}

// startsThreads recognises the callers of main and of a thread's function in a
// libc without symbols: they call through a pointer, and never return.
func startsThreads(p *place.Place) bool {
	if p.Kind != place.Return || p.HasSymtab() {
		return false
	}
	call, ok := p.Code.CallBefore(p.PC)
	if !ok || !call.Indirect || call.Target != 0 {
		return false
	}
	var row dwarfunwind.Row
	fde, _, ok := p.FDE(p.Addr)
	if !ok {
		return p.CPU.LibcLacksTables && !p.Code.Forward(insn.Query{PC: p.PC, AfterCall: true}, &row)
	}
	for t := range p.Code.Transfers(fde.Start|p.Mode(), fde.End) {
		if t.Kind == insn.Return {
			return false
		}
	}
	// Nor do they leave by a tail call.
	return !p.Code.Forward(insn.Query{PC: p.PC, AfterCall: true, End: fde.End}, &row)
}
