package riscv64

import "github.com/perfunwind/perfunwind/internal/arch/insn"

// compressed executes an instruction of two bytes.
func (m decoder) compressed(i uint32) insn.Effect {
	e := insn.Effect{Size: 2}
	switch i & 3 {
	case 0:
		m.quadrant0(&e, i)
	case 1:
		m.quadrant1(&e, i)
	default:
		m.quadrant2(&e, i)
	}
	return e
}

// short returns the register, x8 to x15, that the three bits from low on name.
func short(i uint32, low int) uint32 { return 8 + i>>low&7 }

// immediate returns the signed six bits that most instructions of quadrant 1 have.
func immediate(i uint32) int64 { return insn.Signed(field(i, 12, 12, 5)|field(i, 6, 2, 0), 6) }

// quadrant0 has the loads and stores through a short register.
func (m decoder) quadrant0(e *insn.Effect, i uint32) {
	reg := short(i, 2)
	addr := m.get(short(i, 7)).Plus(int64(field(i, 12, 10, 3) | field(i, 6, 5, 6)))
	switch i >> 13 {
	case 0: // c.addi4spn
		offset := field(i, 12, 11, 4) | field(i, 10, 7, 6) | field(i, 6, 6, 2) | field(i, 5, 5, 3)
		if offset == 0 {
			e.Flow = insn.FlowDead
			return
		}
		m.set(reg, m.get(regSP).Plus(int64(offset)))
	case 2: // c.lw
		m.set(reg, insn.Value{})
	case 3: // c.ld
		m.set(reg, m.Load(addr))
	case 4: // Zcb's bytes and halfwords
		if isLoad := i>>11&1 == 0; isLoad {
			m.set(reg, insn.Value{})
		}
	case 7: // c.sd
		m.Store(addr, m.get(reg))
	}
}

// quadrant1 has arithmetic, jumps and branches.
func (m decoder) quadrant1(e *insn.Effect, i uint32) {
	rd := i >> 7 & 31
	switch op := i >> 13; {
	case i == 1: // c.nop
		e.Flow = insn.FlowPadding
	case op == 0: // c.addi
		m.set(rd, m.get(rd).Plus(immediate(i)))
	case op == 1: // c.addiw
		m.set(rd, addWord(m.get(rd), immediate(i)))
	case op == 2: // c.li
		m.set(rd, insn.Number(immediate(i)))
	case op == 3 && rd == regSP: // c.addi16sp
		size := field(i, 12, 12, 9) | field(i, 6, 6, 4) | field(i, 5, 5, 6) | field(i, 4, 3, 7) | field(i, 2, 2, 5)
		m.set(rd, m.get(rd).Plus(insn.Signed(size, 10)))
	case op == 3: // c.lui
		m.set(rd, insn.Number(immediate(i)<<12))
	case op == 4: // shifts, logic and subtraction
		m.set(short(i, 7), insn.Value{})
	case op == 5: // c.j
		offset := field(i, 12, 12, 11) | field(i, 11, 11, 4) | field(i, 10, 9, 8) | field(i, 8, 8, 10) |
			field(i, 7, 7, 6) | field(i, 6, 6, 7) | field(i, 5, 3, 1) | field(i, 2, 2, 5)
		m.jumpTo(e, regZero, m.PC+uint64(insn.Signed(offset, 12)))
	default: // c.beqz, c.bnez
		offset := field(i, 12, 12, 8) | field(i, 11, 10, 3) | field(i, 6, 5, 6) | field(i, 4, 3, 1) | field(i, 2, 2, 5)
		e.Flow, e.Target = insn.FlowBranch, m.PC+uint64(insn.Signed(offset, 9))
	}
}

// quadrant2 has the loads and stores through SP, moves, and jumps through a register.
func (m decoder) quadrant2(e *insn.Effect, i uint32) {
	rd, rs2, flag := i>>7&31, i>>2&31, i>>12&1
	switch op := i >> 13; {
	case op == 0: // c.slli
		m.set(rd, shifted(m.get(rd), immediate(i)&63))
	case op == 2: // c.lwsp
		m.set(rd, insn.Value{})
	case op == 3: // c.ldsp
		offset := field(i, 12, 12, 5) | field(i, 6, 5, 3) | field(i, 4, 2, 6)
		m.set(rd, m.Load(m.get(regSP).Plus(int64(offset))))
	case op == 7: // c.sdsp
		offset := field(i, 12, 10, 3) | field(i, 9, 7, 6)
		m.Store(m.get(regSP).Plus(int64(offset)), m.get(rs2))
	case op != 4: // floating point, and c.swsp
	case rs2 != regZero && flag == 0: // c.mv
		m.set(rd, m.get(rs2))
	case rs2 != regZero: // c.add
		m.set(rd, insn.Sum(m.get(rd), m.get(rs2), 1))
	case rd == regZero: // c.ebreak
		e.Flow = insn.FlowDead
	default: // c.jr, and c.jalr, which links in x1
		m.jumpThrough(e, flag, rd, 0)
	}
}
