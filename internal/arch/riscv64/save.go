package riscv64

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// With -msave-restore, a prologue is a call of __riscv_save_N that links in t0, and the routine builds its caller's frame:
//
//	addi sp, sp, -112
//	...
//	sd   ra, 104(sp)
//	sub  sp, sp, t1    # gives back what N registers do not need
//	jr   t0

// finishSave runs to the end of a save routine, and reports whether that is a jump to back.
func (m decoder) finishSave(back insn.Value) bool {
	const longest = 32
	for range longest {
		switch e := m.execute(); e.Flow {
		case insn.FlowNext, insn.FlowPadding:
			m.PC += e.Size
		case insn.FlowJump:
			m.PC = e.Target
		default:
			return e.Flow == insn.FlowJumpIndirect && e.Dest == back
		}
	}
	return false
}

// callSave executes the call of a save routine as one instruction.
func (m decoder) callSave(call insn.Effect) insn.Effect {
	site := m.PC
	m.PC = call.Target
	returned := m.finishSave(insn.Number(int64(site + call.Size)))
	m.PC = site
	if !returned {
		return insn.Effect{Flow: insn.FlowDead, Size: call.Size}
	}
	return insn.Effect{Size: call.Size, Thunk: true}
}

// inSave gives the row of an instruction in a save routine, whose tables miss the last move of SP.
// Every register is still the caller's, so the row is that of an interruption: at the call
// while the frame is being built, and after the call once it is complete.
func inSave(c *insn.Code, pc uint64, row *dwarfunwind.Row) bool {
	const callSize, word = 4, 8
	m := c.Start(pc)
	if !(decoder{&m}).finishSave(insn.Original(regT0)) {
		return false
	}
	resume := dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: regT0}
	cfa := dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: regSP}
	if m.PC != pc {
		slot, ok := slotOfRA(c, pc)
		if !ok {
			return false
		}
		resume.Offset = -callSize
		cfa.Offset = int32(slot + word)
	}
	*row = dwarfunwind.Row{CFA: cfa, RA: regPC, Signal: true}
	row.Set(regPC, resume)
	return true
}

// slotOfRA returns where a save routine puts ra, from SP at pc. That may be the work of the instruction before.
func slotOfRA(c *insn.Code, pc uint64) (int64, bool) {
	for _, back := range []uint64{0, 2, 4} {
		m := c.Start(pc - back)
		if !(decoder{&m}).finishSave(insn.Original(regT0)) {
			continue
		}
		if slot, ok := m.Saved(regRA); ok {
			return slot, true
		}
	}
	return 0, false
}
