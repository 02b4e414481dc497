package insn

import (
	"encoding/binary"
	"math/bits"
)

const (
	armSP = 13
	armLR = 14
	armPC = 15

	always = 14 // the condition code of an unconditional instruction
)

// conditional settles an instruction's condition. A run of instructions with
// one condition or its opposite, such as "popeq; bxeq", is judged once.
// Unless run is true, e is the whole effect.
func (m *machine) conditional(cond uint8, size uint64) (e effect, run bool) {
	switch {
	case cond >= always:
		m.assumed = always
	case cond == m.assumed^1:
		return effect{size: size}, false
	case cond != m.assumed:
		return effect{flow: fork, cond: cond, size: size}, false
	}
	return effect{size: size}, true
}

// enterAPCS finds out whether stepping starts in an APCS prologue, where ip is
// another name for SP: what is stored through one is loaded through the other.
func (m *machine) enterAPCS() {
	const ip, movIPSP = 12, 0xe1a0c00d
	for back := uint64(4); back <= 32; back += 4 {
		if code := m.code.Read(m.pc - back); len(code) < 4 || binary.LittleEndian.Uint32(code) != movIPSP {
			continue
		}
		before := m.code.start(m.pc - back)
		for before.pc < m.pc && before.step().flow == next {
			before.pc += 4
		}
		if sp, ok := before.fromSP(armSP); ok && before.pc == m.pc && before.regs[ip] == original(armSP) {
			m.regs[ip] = original(armSP).plus(-sp)
		}
		return
	}
}

// armSet writes a register. Writing the PC is a jump, and a return if isReturn.
func (m *machine) armSet(e *effect, reg uint32, v value, isReturn bool) {
	switch {
	case reg != armPC:
		m.regs[reg] = v
	case isReturn:
		e.flow, e.dest = ret, v
	case m.regs[armLR] == number(int64(m.pc+e.size)): // after "mov lr, pc"
		e.flow, e.dest = callIndirect, v
	default:
		e.flow, e.dest = jumpIndirect, v
	}
}

// armTransfer is ldr and str, and with two registers ldrd and strd.
func (m *machine) armTransfer(e *effect, loads, pre, writeBack bool, rn uint32, offset value, regs ...uint32) {
	addr := m.regs[rn]
	if rn == armPC {
		addr.add &^= 3
	}
	moved := sum(addr, offset, 1)
	if pre {
		addr = moved
	}
	if writeBack {
		m.regs[rn] = moved
	}
	for _, reg := range regs {
		switch {
		case !loads:
			m.store(addr, m.regs[reg])
		case rn == armPC && addr.kind == constant && reg != armPC: // a literal, such as the size of a large frame
			m.regs[reg] = value{}
			if word := m.code.Read(uint64(addr.add)); len(word) >= 4 {
				m.regs[reg] = number(int64(int32(binary.LittleEndian.Uint32(word))))
			}
		default:
			m.armSet(e, reg, m.load(addr), rn == armSP && writeBack)
		}
		addr = addr.plus(4)
	}
}

// armMultiple is ldm and stm, whose bits ARM and Thumb-2 share.
func (m *machine) armMultiple(e *effect, i uint32) {
	before, up, writeBack, loads, rn := i>>24&1 == 1, i>>23&1 == 1, i>>21&1 == 1, i>>20&1 == 1, i>>16&15
	size := 4 * int64(bits.OnesCount16(uint16(i)))
	addr := m.regs[rn]
	moved := addr.plus(size)
	if !up {
		addr = addr.plus(-size)
		moved = addr
	}
	if before == up {
		addr = addr.plus(4)
	}
	if writeBack {
		m.regs[rn] = moved
	}
	for list := uint16(i); list != 0; list &= list - 1 {
		if reg := uint32(bits.TrailingZeros16(list)); loads {
			m.armSet(e, reg, m.load(addr), true)
		} else {
			m.store(addr, m.regs[reg])
		}
		addr = addr.plus(4)
	}
}

// armCoprocessor is vpush, vpop and their kin, whose bits ARM and Thumb-2 share.
func (m *machine) armCoprocessor(i uint32) {
	rn, rt, loads := i>>16&15, i>>12&15, i>>20&1 == 1
	switch {
	case i&0x0ff00000 == 0x0c500000: // to two core registers
		m.regs[rt], m.regs[rn] = value{}, value{}
	case i&0x0e200000 == 0x0c200000: // with write-back
		m.regs[rn] = m.regs[rn].plus(4 * int64(i&0xff) * (2*int64(i>>23&1) - 1))
	case i&0x0f000010 == 0x0e000010 && loads: // to one core register
		m.regs[rt] = value{}
	}
}

// armMoveWide is movw and movt.
func (m *machine) armMoveWide(rd, imm uint32, top bool) {
	switch old := m.regs[rd]; {
	case !top:
		m.regs[rd] = number(int64(imm))
	case old.kind == constant:
		m.regs[rd] = number(int64(int32(imm<<16 | uint32(old.add)&0xffff)))
	default:
		m.regs[rd] = value{}
	}
}

func (m *machine) stepARM(code []byte) effect {
	if len(code) < 4 || m.pc&3 != 0 {
		return effect{flow: dead, size: 4}
	}
	i := binary.LittleEndian.Uint32(code)
	e, run := m.conditional(uint8(i>>28), 4)
	if !run {
		return e
	}
	m.regs[armPC] = number(int64(m.pc + 8))
	rn, rd, rm := i>>16&15, i>>12&15, i&15
	pre, loads, sign := i>>24&1 == 1, i>>20&1 == 1, 2*int64(i>>23&1)-1
	writeBack := !pre || i>>21&1 == 1
	target := m.pc + 8 + uint64(4*signed(i, 24))

	switch {
	case i>>25 == 0x7d: // blx to Thumb code
		e.flow, e.target = call, target+uint64(i>>23&2)|1
	case i>>28 == 15: // preloads, barriers and NEON
	case i&0x0ff000f0 == 0x07f000f0, i&0x0ff000f0 == 0x01200070: // udf, bkpt
		e.flow = dead
	case i == 0xe320f000, i == 0xe1a00000, i == 0xd4d4d4d4: // nop, and lld's filler
		e.flow = padding
	case i&0x0f000000 == 0x0a000000:
		e.flow, e.target = jump, target
	case i&0x0f000000 == 0x0b000000:
		e.flow, e.target = call, target
	case i&0x0ffffff0 == 0x012fff10: // bx
		m.armSet(&e, armPC, m.regs[rm], rm == armLR)
	case i&0x0ffffff0 == 0x012fff30: // blx
		e.flow, e.dest = callIndirect, m.regs[rm]
	case i&0x0e000000 == 0x08000000:
		m.armMultiple(&e, i)
	case i&0x0c000000 == 0x0c000000:
		m.armCoprocessor(i)
	case i&0x0e000010 == 0x06000010: // media instructions, which have their result in either field
		if i&0x01000000 != 0 && i&0x00800000 == 0 {
			rd = rn
		}
		m.regs[rd] = value{}
	case i&0x0c000000 == 0x04000000: // ldr, str, ldrb, strb
		offset := number(sign * int64(i&0xfff))
		if i>>25&1 == 1 {
			offset = value{}
		}
		m.armTransfer(&e, loads, pre, writeBack, rn, offset, rd)
	case i&0x0e0000f0 == 0x00000090: // multiplies, swaps and exclusives
		if !pre {
			m.regs[rn] = value{}
		}
	case i&0x0e000090 == 0x00000090: // halfwords and pairs
		offset := number(sign * int64(i>>4&0xf0|i&15))
		if i>>22&1 == 0 {
			offset = value{}
		}
		if pair := !loads && i>>6&1 == 1; pair && rd < armLR {
			m.armTransfer(&e, i>>5&1 == 0, pre, writeBack, rn, offset, rd, rd+1)
		} else if m.armTransfer(&e, loads, pre, writeBack, rn, offset); loads {
			m.regs[rd] = value{}
		}
	case i&0x0fb00000 == 0x03000000:
		m.armMoveWide(rd, i>>4&0xf000|i&0xfff, i>>22&1 == 1)
	case i&0x01800000 == 0x01000000: // comparisons, hints and the like
	default:
		m.armArithmetic(&e, i)
	}
	return e
}

func (m *machine) armArithmetic(e *effect, i uint32) {
	const sub, add, mov = 2, 4, 13
	var operand, v value
	if i>>25&1 == 1 {
		operand = number(int64(int32(bits.RotateLeft32(i&0xff, -int(i>>7&30)))))
	} else if i&0xff0 == 0 {
		operand = m.regs[i&15]
	}
	switch op := i >> 21 & 15; op {
	case add, sub:
		v = sum(m.regs[i>>16&15], operand, int64(op)-3)
	case mov:
		v = operand
	}
	m.armSet(e, i>>12&15, v, i&0x0fffffff == 0x01a0f00e) // mov pc, lr
	if i&0x0ffff000 == 0x008ff000 {                      // add pc, pc, into branches or unrolled code
		e.first = m.pc + 8
	}
}
