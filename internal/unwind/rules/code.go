package rules

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

const sourceCode = "instructions"

// FromCode describes a place by its instructions alone, or returns nil. guess also allows frames that are only likely.
func FromCode(p *place.Place, guess bool) *Description {
	d := &Description{abi: p.CPU.ABI}
	if !d.fromCode(p, guess) {
		return nil
	}
	return d
}

// fromCode proves the frame of code that has no tables from its instructions.
//
// In regular code, any frame that stepping can prove is accepted. Where
// instructions cannot be told from data or from the next function as surely, a
// caller's frame is accepted only if it has a frame pointer, or as a guess.
func (d *Description) fromCode(p *place.Place, guess bool) bool {
	anyFrame := guess || p.Kind == place.Exact || p.CPU.RegularCode
	returns := p.Code.Forward(insn.Query{PC: p.PC, AfterCall: p.Kind == place.Return, End: p.FunctionEnd()}, &d.Row)
	proved := returns && (anyFrame || d.Row.CFA.Reg == d.abi.FP)
	// A prologue that keeps SP in a scratch register, as APCS does, is clearer from its start.
	if scratch := d.abi.Preserved>>d.Row.CFA.Reg&1 == 0; !proved || scratch {
		built, ok := frameFromEntry(p, !proved)
		if ok && (anyFrame || built.Layout != nil) {
			d.Row = built.Row
			proved = true
		}
	}
	// An epilogue need not use the frame pointer that the prologue set up.
	if !proved && returns && d.Row.Reg(d.abi.FP) == atCFA(int32(-2*d.abi.WordSize)) {
		d.Marks |= NeedsRecord
		proved = true
	}
	if proved {
		d.Source = sourceCode
		d.Marks |= Inferred
	}
	return proved
}

func atCFA(offset int32) dwarfunwind.Loc {
	return dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: offset}
}

// frameFromEntry steps to a place from the start of its function. lastResort also allows the ways that do not get there.
func frameFromEntry(p *place.Place, lastResort bool) (insn.Frame, bool) {
	entry, end, ok := p.FunctionEntry()
	if !ok {
		if lastResort && p.Kind == place.Return {
			return p.Code.FromPush(p.PC)
		}
		return insn.Frame{}, false
	}
	built, ok := p.Code.FromEntry(entry, end, p.Instruction())
	if !ok && p.Kind == place.Return {
		// Only a switch leads here. A call is past the prologue, if that builds a frame record.
		built, ok = p.Code.Prologue(entry, end)
	}
	if !ok && lastResort && p.CPU.RegularCode {
		built, ok = p.Code.AtSwitch(entry, end)
	}
	return built, ok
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
