// Package place says where a frame is: as a Site, which is an offset in a
// module, and as a Place, which is that site in the terms of its binary.
package place

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// Kind says how a frame's address was come by.
type Kind uint8

// The kinds of site.
const (
	Return   Kind = iota // Offset is inside the call before a return address
	Exact                // Offset is a sampled or interrupted instruction
	Function             // only the function is known; Offset is its start
	NumKinds
)

// A Site is a place in the code. A stack is a list of site ids.
type Site struct {
	Module *module.Module
	Offset uint64
	Kind   Kind
	// Shift, added to Offset, gives the address to name: a return address
	// itself where no call comes before it, or a system call that ends its code.
	Shift int8
}

// A Place is a site in the terms of its binary.
type Place struct {
	*object.Binary
	Module *module.Module
	CPU    *arch.CPU
	Kind   Kind
	Addr   uint64 // the site's link-time address, for tables
	PC     uint64 // the instruction that runs next, with the mode bit
}

// Place finds a site in its binary, or says why it cannot.
func (s Site) Place() (Place, frame.End) {
	b, addr, end := s.Module.CodeAt(s.Offset)
	if end != frame.Continue {
		return Place{}, end
	}
	p := Place{Binary: b, Module: s.Module, CPU: arch.Of(b.Arch), Kind: s.Kind, Addr: addr}
	if s.Kind == Return {
		p.PC = addr + p.CPU.ABI.CallOffset()
	} else {
		p.PC = b.WithMode(addr)
	}
	return p, frame.Continue
}

// Inspect calls f with the site's place, if it has one. f may read the module's files.
func (s Site) Inspect(f func(*Place)) {
	if s.Module.IsJIT() {
		return
	}
	s.Module.Guard(func() {
		if p, end := s.Place(); end == frame.Continue {
			f(&p)
		}
	})
}

// Mode returns the bit that addresses of the place's code have to say which instruction set it is in, such as Thumb.
func (p *Place) Mode() uint64 { return p.PC & p.CPU.ABI.ModeBit }

// Instruction returns the address of the instruction that is under way at the place.
func (p *Place) Instruction() uint64 {
	if p.Kind == Return {
		if call, ok := p.Code.CallBefore(p.PC); ok {
			return call.Addr
		}
	}
	return p.PC
}

// A Range is the code of one function.
type Range struct {
	Binary     *object.Binary
	Start, End uint64 // Start has the mode bit
}

// Range returns the function that holds the place.
func (p *Place) Range() (Range, bool) {
	f, ok := p.Function(p.Addr)
	if f.Label && !f.Sized {
		f.Start = p.beforeLabel(f)
	}
	return Range{p.Binary, f.Start | p.Mode(), f.End}, ok
}

// RangeAt returns the function that holds an address.
func RangeAt(b *object.Binary, addr uint64) (Range, bool) {
	f, ok := b.Function(addr)
	if !ok {
		return Range{}, false
	}
	return Range{b, b.WithMode(f.Start), f.End}, true
}

// Holds reports whether an address of a binary is in the range.
func (r Range) Holds(b *object.Binary, addr uint64) bool {
	return b == r.Binary && addr|1 >= r.Start && addr < r.End
}

// Caller returns the site, in the place's module, of a function that is known to have made one
// of some calls: that call if there is only one, or else the function as a whole.
func (p *Place) Caller(start uint64, calls []insn.Transfer) (Site, bool) {
	if len(calls) == 0 {
		return Site{}, false
	}
	addr, kind := start, Function
	if len(calls) == 1 {
		addr, kind = calls[0].Next-p.CPU.ABI.CallOffset(), Return
	}
	offset, ok := p.File.Offset(addr)
	return Site{Module: p.Module, Offset: offset, Kind: kind}, ok
}

// HasCall reports whether there is a call between two addresses.
func HasCall(code *insn.Code, from, to uint64) bool {
	for t := range code.Transfers(from, to) {
		if t.Kind == insn.Call {
			return true
		}
	}
	return false
}
