package rules

import (
	"math"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

const sourceCode = "instructions"

// FromCode describes a place by its instructions alone, or returns nil.
func FromCode(p *place.Place) *Description {
	d := &Description{abi: p.CPU.ABI}
	if !d.fromCode(p) {
		return nil
	}
	return d
}

// fromCode proves the frame of code that has no tables from its instructions.
func (d *Description) fromCode(p *place.Place) bool {
	code := p.CodeToProve()
	query := insn.Query{PC: p.PC, AfterCall: p.Kind == place.Return, End: p.FunctionEnd()}
	proved := code.Forward(query, &d.Row)
	// A prologue that keeps SP in a scratch register, as APCS does, is clearer from its start.
	if scratch := d.abi.Preserved>>d.Row.CFA.Reg&1 == 0; !proved || scratch {
		if built, ok := frameFromEntry(p, code, !proved); ok {
			d.Row = built.Row
			proved = true
		}
	}
	if !proved && !p.CPU.RegularCode && query.End != 0 {
		entry, _, ok := p.FunctionEntry()
		proved = ok && code.ToSwitch(entry, query, &d.Row)
	}
	// An epilogue that takes SP from another register may pop arguments too, as V8's do. A frame record says where the frame ends.
	if reg := d.Row.CFA.Reg; proved && !d.abi.HasLinkRegister() && reg != d.abi.SP && reg != d.abi.FP {
		if built, ok := frameFromEntry(p, code, false); ok && built.Row.CFA.Reg == d.abi.FP {
			d.Row = built.Row
		}
	}
	if !proved || d.isDisputed(p, code) {
		return false
	}
	d.Source = sourceCode
	d.Marks |= Inferred
	return true
}

// isDisputed reports whether the way from the function's entry gives another frame. A compiler may know
// that a call does not return though its callee can. A path past that ends in an empty frame if
// it ran into the next function, and with any size if the call's arguments are still on the stack.
func (d *Description) isDisputed(p *place.Place, code *insn.Code) bool {
	if p.CPU.RegularCode || !p.CPU.PushesArguments && !isEmpty(d.Row.CFA, d.abi) {
		return false
	}
	if p.Kind == place.Exact && code.Forward(insn.Query{PC: p.PC, End: p.FunctionEnd(), NoCalls: true}, &d.fresh) {
		return false
	}
	built, ok := frameFromEntry(p, code, true)
	return ok && contradicts(&built.Row, &d.Row)
}

func isEmpty(cfa dwarfunwind.Loc, abi *frame.ABI) bool {
	return cfa.Reg == abi.SP && cfa.Offset == int32(abi.WordSize)
}

func atCFA(offset int32) dwarfunwind.Loc {
	return dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: offset}
}

// frameFromEntry steps to a place from the start of its function. lastResort also allows the ways that do not get there.
func frameFromEntry(p *place.Place, code *insn.Code, lastResort bool) (insn.Frame, bool) {
	entry, end, ok := p.FunctionEntry()
	if !ok && lastResort {
		return frameWithoutSymbol(p, code)
	}
	if !ok {
		return insn.Frame{}, false
	}
	built, ok := code.FromEntry(entry, end, p.Instruction())
	if !ok && p.Kind == place.Return {
		// Only a switch leads here. A call is past the prologue, if that builds a frame record.
		built, ok = code.Prologue(entry, end)
	}
	if !ok && lastResort && p.CPU.RegularCode {
		built, ok = code.AtSwitch(entry, end)
	}
	return built, ok
}

// frameWithoutSymbol steps to a place from what must be the start of its function.
func frameWithoutSymbol(p *place.Place, code *insn.Code) (insn.Frame, bool) {
	entry, how := p.StrippedEntry()
	if how != insn.Unreferenced {
		built, ok := code.FromEntry(entry, math.MaxUint64, p.Instruction())
		return built, ok && startedRight(p, how, built.Row.CFA)
	}
	if p.Kind == place.Return {
		return code.FromPush(p.PC)
	}
	return insn.Frame{}, false
}

// startedRight checks the frame that was built from a likely start. From a label or a chance number, no prologue is passed.
func startedRight(p *place.Place, how insn.Reference, cfa dwarfunwind.Loc) bool {
	word := int32(p.CPU.ABI.WordSize)
	switch {
	case cfa.Reg != p.CPU.ABI.SP:
		return true
	case p.Kind == place.Return:
		return cfa.Offset > 0 && cfa.Offset%insn.CallAlignment == 0
	}
	return cfa.Offset > word || cfa.Offset == word && how == insn.Called
}

// fromStub recognises signal trampolines and PLT stubs, which often have no tables.
func (d *Description) fromStub(p *place.Place) bool {
	if past, ok := p.Code.Sigreturn(p.PC&^p.Mode(), &d.Row); ok {
		if f, known := p.Function(p.Addr); !past || !known || f.Start != p.Addr {
			d.Source = "signal trampoline"
			d.nameReturnAddress(p)
			if past {
				d.Shift = -1
			}
			return true
		}
	}
	if _, ok := p.Stub(p.Addr); ok && p.Kind == place.Exact {
		d.Source = "PLT stub"
		d.Row = p.Code.InStub(p.PC).Row
		return true
	}
	return false
}

// acceptStub accepts a row from fromStub. Where only tables may be used, it must be
// that of a signal trampoline which has one, if only up to its system call.
func (d *Description) acceptStub(p *place.Place, infer bool) frame.End {
	if infer {
		return frame.Continue
	}
	entry, found := lookUp(p.Binary, p.Addr+uint64(d.Shift), &d.fresh)
	if !found || !d.Row.Signal {
		return d.giveUp()
	}
	d.Source = entry.source
	return frame.Continue
}
