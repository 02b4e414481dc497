package insn

import (
	"math/bits"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// A Query asks for the frame at an instruction.
type Query struct {
	PC uint64
	// AfterCall says that PC is a return address, where only preserved registers mean anything.
	AfterCall bool
	// NoCalls keeps to paths that make no call.
	NoCalls bool
	// End is the end of the function, or 0.
	End uint64
	// AtCall, if set, gives the tables' row for a call instruction. Tables
	// that are stale elsewhere are right there, since exceptions rely on it.
	AtCall func(addr uint64, row *dwarfunwind.Row) bool
}

// Forward steps from an instruction to its function's return, or to a call that tables describe.
func (c *Code) Forward(q Query, row *dwarfunwind.Row) bool {
	if inHelper := c.ISA.InHelper; inHelper != nil && !q.AfterCall && inHelper(c, q.PC, row) {
		return true
	}
	first := c.borrow(q.PC)
	defer machines.Put(first)
	if q.AfterCall {
		if !first.passCall(c.callToJudge(q.PC)) {
			return false
		}
	} else if resume := c.ISA.Resume; resume != nil {
		resume(first)
	}
	return search(*first, q.End, nil, func(m *Machine, e Effect) verdict {
		ok := false
		switch e.Flow {
		case FlowReturn:
			ok = m.returned(e.Dest, row)
		case FlowCall, FlowCallIndirect:
			if q.NoCalls {
				return abandon
			}
			var table dwarfunwind.Row
			if q.AtCall == nil || !q.AtCall(m.PC&^m.ABI.ModeBit, &table) {
				return goOn
			}
			ok = m.compose(&table, row)
		case FlowJump:
			if !c.inStub(e.Target &^ m.ABI.ModeBit) {
				return goOn
			}
			ok = m.mayComeBack(e) && m.tailCalled(row)
		case FlowJumpIndirect:
			if e.FirstCase != 0 {
				return goOn
			}
			// A switch looks the same, but never comes after an epilogue.
			ok = m.leftFrame() && m.mayComeBack(e) && m.tailCalled(row)
		}
		if ok {
			return found
		}
		return abandon
	})
}

// leftFrame reports whether the path has restored the link register or the frame pointer as an epilogue does.
func (m *Machine) leftFrame() bool {
	restored, sp := m.Regs[m.ABI.FP], m.Regs[m.ABI.SP]
	if m.ABI.HasLinkRegister() {
		restored = m.Regs[m.ABI.LR]
	}
	return restored.Kind == inSlot && sp.Kind == inReg && sp.reg == restored.reg && int64(restored.slot) < sp.Add
}

// tailCalled is returned for a jump to a function that will do the returning.
func (m *Machine) tailCalled(row *dwarfunwind.Row) bool {
	if m.ABI.HasLinkRegister() {
		return m.returned(m.Regs[m.ABI.LR], row)
	}
	sp := &m.Regs[m.ABI.SP]
	ra := m.Load(*sp)
	*sp = sp.Plus(int64(m.ABI.WordSize))
	return m.returned(ra, row)
}

// compose applies a table's row to the machine's state.
func (m *Machine) compose(table, row *dwarfunwind.Row) bool {
	var cfa Value
	eval := func(reg uint8, loc dwarfunwind.Loc) Value {
		var base Value
		switch {
		case loc.How == dwarfunwind.Same && int(reg) < len(m.Regs):
			return m.Regs[reg]
		case loc.How == dwarfunwind.AtCFA || loc.How == dwarfunwind.IsCFA:
			base = cfa
		case (loc.How == dwarfunwind.AtReg || loc.How == dwarfunwind.IsReg) && int(loc.Reg) < len(m.Regs):
			base = m.Regs[loc.Reg]
		}
		base = base.Plus(int64(loc.Offset))
		if loc.How == dwarfunwind.AtCFA || loc.How == dwarfunwind.AtReg {
			return m.Load(base)
		}
		return base
	}
	cfa = eval(frame.NoReg, table.CFA)
	caller := *m
	for reg := range caller.Regs {
		caller.Regs[reg] = eval(uint8(reg), table.Reg(uint8(reg)))
	}
	if table.Reg(m.ABI.SP).How == dwarfunwind.Same {
		caller.Regs[m.ABI.SP] = cfa
	}
	caller.callSP = Value{}
	return !table.Signal && caller.returned(eval(table.RA, table.Reg(table.RA)), row)
}

// returned turns the state after a return to ra into a row, if a sound function could have left it.
func (m *Machine) returned(ra Value, row *dwarfunwind.Row) bool {
	abi, sp := m.ABI, m.Regs[m.ABI.SP]
	*row = dwarfunwind.Row{RA: abi.LR}
	var top int32 // how far the caller's SP is above the CFA
	switch {
	case sp.Add != int64(int32(sp.Add)), sp.Kind == inReg && sp.reg == abi.SP && sp.Add < 0:
		return false
	case sp.Kind == inReg:
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: sp.reg, Offset: int32(sp.Add)}
	case sp.Kind == inSlot && sp.Add == 0:
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: sp.reg, Offset: sp.slot}
	case sp.Kind == inSlot && sp.Add > 0 && (sp.reg == abi.FP || sp.reg == abi.SP && sp.slot >= 0):
		// Assembly that aligns its frame reloads SP, and then pops the rest.
		top = int32(sp.Add)
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: sp.reg, Offset: sp.slot}
		row.Set(abi.SP, dwarfunwind.Loc{How: dwarfunwind.IsCFA, Offset: top})
	default:
		return false
	}
	if !abi.HasLinkRegister() {
		row.RA = abi.PC
		// Past a call that never returns lies the next function, which returns with SP as it found it.
		if m.callSP.Kind != unknown && sp == m.callSP.Plus(int64(abi.WordSize)) || !m.alignsWith(sp) {
			return false
		}
	}

	where := func(reg uint8, v Value) dwarfunwind.Loc {
		switch {
		case v == Original(reg):
			return dwarfunwind.Loc{}
		case v.Kind == inReg && v.Add == int64(int32(v.Add)):
			return dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: v.reg, Offset: int32(v.Add)}
		case v.Kind == inSlot && v.Add == 0 && sp.Kind == inReg && sp.reg == v.reg:
			return dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: v.slot - int32(sp.Add)}
		case v.Kind == inSlot && v.Add == 0:
			return dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: v.reg, Offset: v.slot}
		case v.Kind == viaSlot && sp.Kind == inSlot && sp.reg == v.reg && sp.slot == v.slot:
			return dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: int32(v.Add)}
		}
		return dwarfunwind.Loc{How: dwarfunwind.Undefined}
	}
	for todo := abi.Preserved &^ (1 << abi.SP); todo != 0; todo &= todo - 1 {
		reg := uint8(bits.TrailingZeros64(todo))
		row.Set(reg, where(reg, m.Regs[reg]))
	}
	loc := where(row.RA, ra)
	row.Set(row.RA, loc)
	return loc.How != dwarfunwind.Undefined && (loc.How != dwarfunwind.AtCFA || loc.Offset < top)
}
