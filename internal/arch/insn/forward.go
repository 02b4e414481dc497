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
	// End is the end of the function, or 0.
	End uint64
	// AtCall, if set, gives the tables' row for a call instruction. Tables
	// that are stale elsewhere are right there, since exceptions rely on it.
	AtCall func(addr uint64, row *dwarfunwind.Row) bool
}

// Forward steps from an instruction to its function's return, or to a call that tables describe.
func (c *Code) Forward(q Query, row *dwarfunwind.Row) bool {
	first := c.start(q.PC)
	if q.AfterCall {
		first.forget()
		first.callSP = first.regs[first.abi.SP]
	} else if q.PC&first.thumbBit() != 0 {
		first.enterIT()
	} else if c.Arch == frame.ARM {
		first.enterAPCS()
	}
	return search(first, q.End, nil, func(m *machine, e effect) verdict {
		ok := false
		switch e.flow {
		case ret:
			ok = m.returned(e.dest, row)
		case call, callIndirect:
			var table dwarfunwind.Row
			if q.AtCall == nil || !q.AtCall(m.pc&^m.thumbBit(), &table) {
				return goOn
			}
			ok = m.compose(&table, row)
		case jump:
			if c.IsStub == nil || !c.IsStub(e.target&^m.thumbBit()) {
				return goOn
			}
			ok = m.tailCalled(row)
		case jumpIndirect:
			if e.first != 0 {
				return goOn
			}
			// A switch looks the same, but never comes after an epilogue.
			ok = m.leftFrame() && m.tailCalled(row)
		}
		if ok {
			return found
		}
		return abandon
	})
}

// leftFrame reports whether the path has restored the link register or the frame pointer as an epilogue does.
func (m *machine) leftFrame() bool {
	restored, sp := m.regs[m.abi.FP], m.regs[m.abi.SP]
	if m.abi.LR != frame.NoReg {
		restored = m.regs[m.abi.LR]
	}
	return restored.kind == inSlot && sp.kind == inReg && sp.reg == restored.reg && int64(restored.slot) < sp.add
}

// tailCalled is returned for a jump to a function that will do the returning.
func (m *machine) tailCalled(row *dwarfunwind.Row) bool {
	if m.abi.LR != frame.NoReg {
		return m.returned(m.regs[m.abi.LR], row)
	}
	sp := &m.regs[m.abi.SP]
	ra := m.load(*sp)
	*sp = sp.plus(int64(m.abi.WordSize))
	return m.returned(ra, row)
}

// compose applies a table's row to the machine's state.
func (m *machine) compose(table, row *dwarfunwind.Row) bool {
	var cfa value
	eval := func(reg uint8, loc dwarfunwind.Loc) value {
		var base value
		switch {
		case loc.How == dwarfunwind.Same && int(reg) < len(m.regs):
			return m.regs[reg]
		case loc.How == dwarfunwind.AtCFA || loc.How == dwarfunwind.IsCFA:
			base = cfa
		case (loc.How == dwarfunwind.AtReg || loc.How == dwarfunwind.IsReg) && int(loc.Reg) < len(m.regs):
			base = m.regs[loc.Reg]
		}
		if base = base.plus(int64(loc.Offset)); loc.How == dwarfunwind.AtCFA || loc.How == dwarfunwind.AtReg {
			return m.load(base)
		}
		return base
	}
	cfa = eval(frame.NoReg, table.CFA)
	caller := *m
	for reg := range caller.regs {
		caller.regs[reg] = eval(uint8(reg), table.Reg(uint8(reg)))
	}
	if table.Reg(m.abi.SP).How == dwarfunwind.Same {
		caller.regs[m.abi.SP] = cfa
	}
	caller.callSP = value{}
	return !table.Signal && caller.returned(eval(table.RA, table.Reg(table.RA)), row)
}

// returned turns the state after a return to ra into a row, if a sound function could have left it.
func (m *machine) returned(ra value, row *dwarfunwind.Row) bool {
	abi, sp := m.abi, m.regs[m.abi.SP]
	*row = dwarfunwind.Row{RA: abi.LR}
	var top int32 // how far the caller's SP is above the CFA
	switch {
	case sp.add != int64(int32(sp.add)), sp.kind == inReg && sp.reg == abi.SP && sp.add < 0:
		return false
	case sp.kind == inReg:
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: sp.reg, Offset: int32(sp.add)}
	case sp.kind == inSlot && sp.add == 0:
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: sp.reg, Offset: sp.slot}
	case sp.kind == inSlot && sp.add > 0 && sp.reg == abi.FP:
		// Assembly that aligns its frame reloads SP, and then pops the rest.
		top = int32(sp.add)
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: sp.reg, Offset: sp.slot}
		row.Set(abi.SP, dwarfunwind.Loc{How: dwarfunwind.IsCFA, Offset: top})
	default:
		return false
	}
	if abi.LR == frame.NoReg {
		row.RA = abi.PC
		// Past a call that never returns lies the next function, which returns with SP as it found it.
		if m.callSP.kind != unknown && sp == m.callSP.plus(int64(abi.WordSize)) {
			return false
		}
	}

	where := func(reg uint8, v value) dwarfunwind.Loc {
		switch {
		case v == original(reg):
			return dwarfunwind.Loc{}
		case v.kind == inReg && v.add == int64(int32(v.add)):
			return dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: v.reg, Offset: int32(v.add)}
		case v.kind == inSlot && v.add == 0 && sp.kind == inReg && sp.reg == v.reg:
			return dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: v.slot - int32(sp.add)}
		case v.kind == inSlot && v.add == 0:
			return dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: v.reg, Offset: v.slot}
		case v.kind == viaSlot && sp.kind == inSlot && sp.reg == v.reg && sp.slot == v.slot:
			return dwarfunwind.Loc{How: dwarfunwind.AtCFA, Offset: int32(v.add)}
		}
		return dwarfunwind.Loc{How: dwarfunwind.Undefined}
	}
	for todo := abi.Preserved &^ (1 << abi.SP); todo != 0; todo &= todo - 1 {
		reg := uint8(bits.TrailingZeros64(todo))
		row.Set(reg, where(reg, m.regs[reg]))
	}
	loc := where(row.RA, ra)
	row.Set(row.RA, loc)
	return loc.How != dwarfunwind.Undefined && (loc.How != dwarfunwind.AtCFA || loc.Offset < top)
}
