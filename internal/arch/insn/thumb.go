package insn

import (
	"encoding/binary"
	"math/bits"
)

func thumbSize(first uint16) uint64 {
	if first >= 0xe800 {
		return 4
	}
	return 2
}

func isIT(half uint16) bool { return half>>8 == 0xbf && half&15 != 0 }

// advanceIT moves an IT block's state on by one instruction.
func advanceIT(state uint8) uint8 {
	if state&7 == 0 {
		return 0
	}
	return state&0xe0 | state<<1&0x1f
}

// enterIT finds out whether stepping starts inside an IT block, which is at most 14 bytes back.
func (m *machine) enterIT() {
	for back := uint64(2); back <= 14 && m.itState == 0; back += 2 {
		code := m.code.Read(m.pc - 1 - back)
		if uint64(len(code)) < back || !isIT(binary.LittleEndian.Uint16(code)) {
			continue
		}
		state, at := code[0], uint64(2)
		for ; at < back; at += thumbSize(binary.LittleEndian.Uint16(code[at:])) {
			state = advanceIT(state)
		}
		if at == back {
			m.itState = state
		}
	}
}

func (m *machine) stepThumb(code []byte) effect {
	if len(code) < 2 || uint64(len(code)) < thumbSize(binary.LittleEndian.Uint16(code)) {
		return effect{flow: dead, size: 2}
	}
	first, cond := binary.LittleEndian.Uint16(code), uint8(always)
	if m.itState != 0 {
		cond = m.itState >> 4
	}
	e, run := m.conditional(cond, thumbSize(first))
	if e.flow != fork {
		m.itState = advanceIT(m.itState)
	}
	m.regs[armPC] = number(int64(m.pc + 3))
	switch {
	case !run:
	case e.size == 2:
		m.thumb16(&e, uint32(first))
	default:
		m.thumb32(&e, uint32(first)<<16|uint32(binary.LittleEndian.Uint16(code[2:])))
	}
	return e
}

func (m *machine) thumb16(e *effect, i uint32) {
	low, mid, high, imm8 := i&7, i>>3&7, i>>8&7, int64(i&0xff)
	loads, base := i>>11&1 == 1, m.pc+4
	switch {
	case i == 0xbf00, i == 0x46c0:
		e.flow = padding
	case i>>10 == 0x07: // adds, subs with three bits
		m.regs[low] = m.regs[mid].plus(int64(i>>6&7) * (1 - 2*int64(i>>9&1)))
	case i>>11 == 0x04: // movs
		m.regs[high] = number(imm8)
	case i>>12 == 0x3: // adds, subs with eight bits
		m.regs[high] = m.regs[high].plus(imm8 * (1 - 2*int64(i>>11&1)))
	case i>>11 == 0x05, i>>8 == 0x45, i>>8 == 0x42 && i>>6&3 != 1: // comparisons
	case i>>13 == 0, i>>10 == 0x10, i>>8 == 0xb2, i>>8 == 0xba: // other arithmetic
		m.regs[low] = value{}
	case i>>10 == 0x11: // add, mov, bx and blx with any register
		rd, rm := i>>4&8|low, i>>3&15
		switch op := i >> 8 & 3; {
		case op == 0:
			m.armSet(e, rd, sum(m.regs[rd], m.regs[rm], 1), false)
		case op == 2:
			m.armSet(e, rd, m.regs[rm], rm == armLR)
		case i&0x80 != 0:
			e.flow, e.dest = callIndirect, m.regs[rm]
		case rm == armPC: // a veneer's switch to ARM code
			e.flow, e.target = jump, base&^3
		default:
			m.armSet(e, armPC, m.regs[rm], rm == armLR)
		}
	case i>>11 == 0x09:
		m.armTransfer(e, true, true, false, armPC, number(4*imm8), high)
	case i>>12 == 0x6:
		m.armTransfer(e, loads, true, false, mid, number(int64(i>>4&0x7c)), low)
	case i>>12 == 0x9:
		m.armTransfer(e, loads, true, false, armSP, number(4*imm8), high)
	case i>>12 == 0x5, i>>12 == 0x7, i>>12 == 0x8: // other loads and stores
		if loads || i>>9 == 0x2b {
			m.regs[low] = value{}
		}
	case i>>11 == 0x14: // adr
		m.regs[high] = value{}
	case i>>11 == 0x15:
		m.regs[high] = m.regs[armSP].plus(4 * imm8)
	case i>>8 == 0xb0:
		m.regs[armSP] = m.regs[armSP].plus(4 * int64(i&0x7f) * (1 - 2*int64(i>>7&1)))
	case i&0xf500 == 0xb100: // cbz, cbnz
		e.flow, e.target = branch, base+uint64(i>>3&0x40|i>>2&0x3e)
	case i>>9 == 0x5a: // push, as stmdb sp!
		m.armMultiple(e, 0x092d0000|i&0xff|i&0x100<<6)
	case i>>9 == 0x5e: // pop, as ldmia sp!
		m.armMultiple(e, 0x08bd0000|i&0xff|i&0x100<<7)
	case isIT(uint16(i)):
		m.itState = uint8(i)
	case i>>12 == 0xc: // stmia, ldmia
		m.armMultiple(e, 0x08a00000|i>>11&1<<20|high<<16|i&0xff)
	case i>>8 == 0xde, i>>8 == 0xbe: // udf, bkpt
		e.flow = dead
	case i>>12 == 0xd && i>>8 != 0xdf:
		e.flow, e.target = branch, base+uint64(2*signed(i, 8))
	case i>>11 == 0x1c:
		e.flow, e.target = jump, base+uint64(2*signed(i, 11))
	}
}

func (m *machine) thumb32(e *effect, i uint32) {
	rn, rt, rd := i>>16&15, i>>12&15, i>>8&15
	loads := i>>20&1 == 1
	imm12 := i>>15&0x800 | i>>4&0x700 | i&0xff
	switch {
	case i == 0xf3af8000:
		e.flow = padding
	case i&0xfe400000 == 0xe8000000:
		m.armMultiple(e, i)
	case i&0xfff0ffe0 == 0xe8d0f000: // tbb, tbh
		e.flow = jumpIndirect
		if table := m.code.Read(m.pc + 3); rn == armPC && len(table) >= 2 {
			e.first = m.pc + 4 + 2*(uint64(table[0])|uint64(table[1])<<8*uint64(i>>4&1))
		}
	case i&0xff600000 == 0xe8400000: // exclusives
		if loads {
			m.regs[rt] = value{}
		}
	case i&0xfe400000 == 0xe8400000: // ldrd, strd
		offset := number(4 * int64(i&0xff) * (2*int64(i>>23&1) - 1))
		m.armTransfer(e, loads, i>>24&1 == 1, i>>21&1 == 1, rn, offset, rt, rd)
	case i&0xfe000000 == 0xea000000: // arithmetic on a shifted register
		var operand value
		if i&0x70f0 == 0 {
			operand = m.regs[i&15]
		}
		m.thumbArithmetic(i, operand)
	case i&0xef000000 == 0xef000000: // NEON
	case i&0xec000000 == 0xec000000:
		m.armCoprocessor(i)
	case i&0xfa008000 == 0xf0000000:
		m.thumbArithmetic(i, number(int64(int32(thumbImmediate(imm12)))))
	case i&0xfbf08000 == 0xf2000000: // addw
		m.regs[rd] = m.regs[rn].plus(int64(imm12))
	case i&0xfbf08000 == 0xf2a00000: // subw
		m.regs[rd] = m.regs[rn].plus(-int64(imm12))
	case i&0xfb708000 == 0xf2400000:
		m.armMoveWide(rd, rn<<12|imm12, i>>23&1 == 1)
	case i&0xf8008000 == 0xf0008000:
		m.thumbBranch(e, i)
	case i&0xfe000000 == 0xf8000000:
		m.thumbTransfer(e, i)
	case i&0xff800000 == 0xfb800000 && rt != armPC: // long multiplies
		m.regs[rt], m.regs[rd] = value{}, value{}
	default:
		m.regs[rd] = value{}
	}
}

func thumbImmediate(imm12 uint32) uint32 {
	if imm12>>10 == 0 {
		return imm12 & 0xff * [4]uint32{1, 0x00010001, 0x01000100, 0x01010101}[imm12>>8]
	}
	return bits.RotateLeft32(0x80|imm12&0x7f, -int(imm12>>7))
}

func (m *machine) thumbArithmetic(i uint32, operand value) {
	const orr, add, sub = 2, 8, 13
	var v value
	switch op, rn := i>>21&15, i>>16&15; {
	case op == add:
		v = sum(m.regs[rn], operand, 1)
	case op == sub:
		v = sum(m.regs[rn], operand, -1)
	case op == orr && rn == armPC: // mov
		v = operand
	}
	m.regs[i>>8&15] = v // a comparison names the PC, which each step sets anew
}

func (m *machine) thumbBranch(e *effect, i uint32) {
	s, j1, j2, low := i>>26&1, i>>13&1, i>>11&1, i&0x7ff
	far := m.pc + 4 + uint64(2*signed(s<<23|(j1^s^1)<<22|(j2^s^1)<<21|i>>16&0x3ff<<11|low, 24))
	switch kind := i & 0x5000; {
	case kind == 0x5000:
		e.flow, e.target = call, far
	case kind == 0x4000: // blx to ARM code
		e.flow, e.target = call, far&^3
	case kind == 0x1000:
		e.flow, e.target = jump, far
	case i>>23&7 != 7:
		e.flow, e.target = branch, m.pc+4+uint64(2*signed(s<<19|j2<<18|j1<<17|i>>16&0x3f<<11|low, 20))
	case i&0xfff0f000 == 0xf7f0a000: // udf
		e.flow = dead
	}
}

// thumbTransfer is the wide loads and stores of one register.
func (m *machine) thumbTransfer(e *effect, i uint32) {
	rn, rt, loads, isWord := i>>16&15, i>>12&15, i>>20&1 == 1, i>>21&3 == 2
	var offset value
	pre, writeBack := true, false
	switch {
	case i>>24&1 == 1 && !loads: // NEON, which may write back
		if i&15 != armPC {
			m.regs[rn] = value{}
		}
		return
	case i>>23&1 == 1:
		offset = number(int64(i & 0xfff))
	case rn == armPC:
		offset = number(-int64(i & 0xfff))
	case i>>11&1 == 1:
		offset, pre, writeBack = number(int64(i&0xff)*(2*int64(i>>9&1)-1)), i>>10&1 == 1, i>>8&1 == 1
	}
	if isWord {
		m.armTransfer(e, loads, pre, writeBack, rn, offset, rt)
	} else if m.armTransfer(e, loads, pre, writeBack, rn, offset); loads {
		m.regs[rt] = value{}
	}
}
