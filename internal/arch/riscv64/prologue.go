package riscv64

import "github.com/perfunwind/perfunwind/internal/arch/insn"

// longestPrologue is in bytes.
const longestPrologue = 96

// resume finds out whether stepping starts in a prologue that has set the frame pointer but not yet
// saved ra. The two pointers must then be tied: ra is stored through SP, and loaded through the other.
func resume(m *insn.Machine) {
	ahead := m.Code.Start(m.PC)
	runStraight(&ahead, m.PC+longestPrologue)
	if _, saves := ahead.Saved(regRA); !saves {
		return
	}
	for back := uint64(2); back <= longestPrologue; back += 2 {
		before := m.Code.Start(m.PC - back)
		runStraight(&before, m.PC)
		fp, setFP := before.FromSP(regFP)
		sp, knownSP := before.FromSP(regSP)
		if before.PC == m.PC && setFP && knownSP {
			m.Regs[regFP] = insn.Original(regSP).Plus(fp - sp)
			return
		}
	}
}

// runStraight executes instructions until it gets to end, or to one that may go elsewhere.
func runStraight(m *insn.Machine, end uint64) {
	for m.PC < end {
		e := m.Step()
		if e.Flow != insn.FlowNext {
			return
		}
		m.PC += e.Size
	}
}
