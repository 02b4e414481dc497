package dwarfunwind

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
)

// How says how a Loc yields a value. "At" reads the word there; "Is" takes the address itself.
type How uint8

// The ways to find a value of the caller's.
const (
	Same      How = iota // the register is unchanged
	Undefined            // it is lost; for the return address, there is no caller
	AtCFA                // [CFA + Offset]
	IsCFA                // CFA + Offset
	AtReg                // [Reg + Offset]
	IsReg                // Reg + Offset
	AtExpr               // [the expression at Offset in the section]
	IsExpr               // the expression at Offset in the section
)

// A Loc says where one of the caller's values is.
type Loc struct {
	How    How
	Reg    uint8
	Offset int32
}

// A Row says, for one address, how to get from a frame's registers to its caller's.
type Row struct {
	CFA    Loc   // the caller's stack pointer: IsReg, AtReg or IsExpr
	RA     uint8 // the column that yields the return address
	Signal bool  // a signal frame: its "return address" is an interrupted instruction

	regs    [frame.NumRegs]Loc
	changed uint64 // a bit for each of regs that is not Same
	section []byte // where expressions lie
}

// Reg returns the rule of a register.
func (r *Row) Reg(reg uint8) Loc {
	if reg >= frame.NumRegs {
		return Loc{}
	}
	return r.regs[reg]
}

// Set gives a register a rule. It ignores those that unwinding never needs.
func (r *Row) Set(reg uint8, loc Loc) {
	if reg >= frame.NumRegs {
		return
	}
	r.regs[reg] = loc
	if r.changed |= 1 << reg; loc.How == Same {
		r.changed &^= 1 << reg
	}
}

// Step turns a frame's registers into its caller's, or says why it cannot and
// leaves them alone. It handles every rule. Rule.Step is the fast way.
func (r *Row) Step(abi *frame.ABI, regs *frame.Regs, stack *frame.Stack) frame.End {
	if r.Reg(r.RA).How == Undefined {
		return frame.Root
	}
	m := evaluator{abi: abi, regs: regs, stack: stack, section: r.section}
	cfa, end := m.address(r.CFA, nil)
	if end == frame.Continue && r.CFA.How == AtReg {
		cfa, end = m.load(cfa, abi.WordSize)
	}
	if end != frame.Continue {
		return end
	}

	caller := *regs
	caller.Set(abi.SP, cfa)
	lost := frame.NoUnwindInfo // why the return address or the stack pointer is unknown, if it is
	for todo := r.changed; todo != 0; todo &= todo - 1 {
		reg := uint8(bits.TrailingZeros64(todo))
		loc := r.regs[reg]
		v, end := m.address(loc, &cfa)
		if end == frame.Continue && (loc.How == AtCFA || loc.How == AtReg || loc.How == AtExpr) {
			if reg != r.RA && reg != abi.SP && !r.Signal && popped(v, cfa, loc.How == AtReg, stack) {
				continue
			}
			v, end = m.load(v, abi.WordSize)
		}
		if caller.Set(reg, v); end != frame.Continue {
			if caller.Known &^= 1 << reg; reg == r.RA || reg == abi.SP {
				lost = end
			}
		}
	}

	// Only a signal frame can lead to another stack, and only a frame that
	// keeps its return address in a register can be empty.
	before, _ := regs.Get(abi.SP)
	inRegister := r.Reg(r.RA).How == Same || r.Reg(r.RA).How == IsReg
	if after, ok := caller.Get(abi.SP); ok && !r.Signal && (after < before || after == before && !inRegister) {
		return frame.Corrupt
	}
	ra, ok := caller.Get(r.RA)
	if _, hasSP := caller.Get(abi.SP); !ok || !hasSP || r.RA == abi.PC && r.Reg(r.RA).How == Same {
		return lost
	}
	if abi.LR != frame.NoReg && (!r.Signal || r.RA == abi.LR) {
		caller.Known &^= 1 << abi.LR // the call overwrote it
	}
	caller.Set(abi.PC, ra)
	*regs = caller
	return frame.Continue
}

// popped reports whether the slot that a rule names for a register is stale,
// the register itself having been restored. GCC leaves such rules in place
// until the return: after a pop the slot is below the stack pointer, and in a
// realigned frame, where it is relative to the popped frame pointer, it is
// outside the frame.
func popped(slot, cfa uint64, fromRegister bool, stack *frame.Stack) bool {
	return slot < stack.Base || fromRegister && slot >= cfa
}

// Format describes the row, such as "cfa=rsp+16 rbp=[cfa-16] rip=[cfa-8]".
func (r *Row) Format(abi *frame.ABI) string {
	name := func(reg uint8) string {
		if int(reg) < len(abi.RegNames) {
			return abi.RegNames[reg]
		}
		return fmt.Sprintf("r%d", reg)
	}
	describe := func(loc Loc) string {
		text := [...]string{
			Same: "same", Undefined: "undefined", AtCFA: "[cfa%+[2]d]", IsCFA: "cfa%+[2]d",
			AtReg: "[%s%+d]", IsReg: "%s%+d", AtExpr: "[expression]", IsExpr: "expression",
		}[loc.How]
		if strings.Contains(text, "%") {
			return fmt.Sprintf(text, name(loc.Reg), loc.Offset)
		}
		return text
	}
	parts := []string{"cfa=" + describe(r.CFA)}
	for todo := r.changed | 1<<r.RA; todo != 0; todo &= todo - 1 {
		reg := uint8(bits.TrailingZeros64(todo))
		parts = append(parts, name(reg)+"="+describe(r.Reg(reg)))
	}
	if r.Signal {
		parts = append(parts, "(signal frame)")
	}
	return strings.Join(parts, " ")
}
