package arm

import (
	"encoding/binary"
	"math/bits"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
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
func (m decoder) enterIT() {
	for back := uint64(2); back <= 14 && m.ITState == 0; back += 2 {
		code := m.Code.Read(m.PC - 1 - back)
		if uint64(len(code)) < back || !isIT(binary.LittleEndian.Uint16(code)) {
			continue
		}
		state, at := code[0], uint64(2)
		for ; at < back; at += thumbSize(binary.LittleEndian.Uint16(code[at:])) {
			state = advanceIT(state)
		}
		if at == back {
			m.ITState = state
		}
	}
}

func (m decoder) stepThumb(code []byte) insn.Effect {
	if len(code) < 2 || uint64(len(code)) < thumbSize(binary.LittleEndian.Uint16(code)) {
		return insn.Effect{Flow: insn.FlowDead, Size: 2}
	}
	first, cond := binary.LittleEndian.Uint16(code), uint8(insn.Always)
	if m.ITState != 0 {
		cond = m.ITState >> 4
	}
	e, run := m.conditional(cond, thumbSize(first))
	if e.Flow != insn.FlowFork {
		m.ITState = advanceIT(m.ITState)
	}
	m.Regs[regPC] = insn.Number(int64(m.PC + 3))
	switch {
	case !run:
	case e.Size == 2:
		m.thumb16(&e, uint32(first))
	default:
		m.thumb32(&e, uint32(first)<<16|uint32(binary.LittleEndian.Uint16(code[2:])))
	}
	return e
}

func (m decoder) thumb16(e *insn.Effect, i uint32) {
	low, mid, high, imm8 := i&7, i>>3&7, i>>8&7, int64(i&0xff)
	loads, base := i>>11&1 == 1, m.PC+4
	switch {
	case i == 0xbf00, i == 0x46c0:
		e.Flow = insn.FlowPadding
	case i>>10 == 0x07: // adds, subs with three bits
		m.Regs[low] = m.Regs[mid].Plus(int64(i>>6&7) * (1 - 2*int64(i>>9&1)))
	case i>>11 == 0x04: // movs
		m.Regs[high] = insn.Number(imm8)
	case i>>12 == 0x3: // adds, subs with eight bits
		m.Regs[high] = m.Regs[high].Plus(imm8 * (1 - 2*int64(i>>11&1)))
	case i>>11 == 0x05, i>>8 == 0x45, i>>8 == 0x42 && i>>6&3 != 1: // comparisons
	case i>>13 == 0, i>>10 == 0x10, i>>8 == 0xb2, i>>8 == 0xba: // other arithmetic
		m.Regs[low] = insn.Value{}
	case i>>10 == 0x11: // add, mov, bx and blx with any register
		rd, rm := i>>4&8|low, i>>3&15
		switch op := i >> 8 & 3; {
		case op == 0:
			m.set(e, rd, insn.Sum(m.Regs[rd], m.Regs[rm], 1), false)
		case op == 2:
			m.set(e, rd, m.Regs[rm], rm == regLR)
		case i&0x80 != 0:
			e.Flow, e.Dest = insn.FlowCallIndirect, m.Regs[rm]
		case rm == regPC: // a veneer's switch to ARM code
			e.Flow, e.Target = insn.FlowJump, base&^3
		default:
			m.set(e, regPC, m.Regs[rm], rm == regLR)
		}
	case i>>11 == 0x09:
		m.transfer(e, true, true, false, regPC, insn.Number(4*imm8), high)
	case i>>12 == 0x6:
		m.transfer(e, loads, true, false, mid, insn.Number(int64(i>>4&0x7c)), low)
	case i>>12 == 0x9:
		m.transfer(e, loads, true, false, regSP, insn.Number(4*imm8), high)
	case i>>12 == 0x5, i>>12 == 0x7, i>>12 == 0x8: // other loads and stores
		if loads || i>>9 == 0x2b {
			m.Regs[low] = insn.Value{}
		}
	case i>>11 == 0x14: // adr
		m.Regs[high] = insn.Value{}
	case i>>11 == 0x15:
		m.Regs[high] = m.Regs[regSP].Plus(4 * imm8)
	case i>>8 == 0xb0:
		m.Regs[regSP] = m.Regs[regSP].Plus(4 * int64(i&0x7f) * (1 - 2*int64(i>>7&1)))
	case i&0xf500 == 0xb100: // cbz, cbnz
		e.Flow, e.Target = insn.FlowBranch, base+uint64(i>>3&0x40|i>>2&0x3e)
	case i>>9 == 0x5a: // push, as stmdb sp!
		m.multiple(e, 0x092d0000|i&0xff|i&0x100<<6)
	case i>>9 == 0x5e: // pop, as ldmia sp!
		m.multiple(e, 0x08bd0000|i&0xff|i&0x100<<7)
	case isIT(uint16(i)):
		m.ITState = uint8(i)
	case i>>12 == 0xc: // stmia, ldmia
		m.multiple(e, 0x08a00000|i>>11&1<<20|high<<16|i&0xff)
	case i>>8 == 0xde, i>>8 == 0xbe: // udf, bkpt
		e.Flow = insn.FlowDead
	case i>>12 == 0xd && i>>8 != 0xdf:
		e.Flow, e.Target = insn.FlowBranch, base+uint64(2*insn.Signed(i, 8))
	case i>>11 == 0x1c:
		e.Flow, e.Target = insn.FlowJump, base+uint64(2*insn.Signed(i, 11))
	}
}

func (m decoder) thumb32(e *insn.Effect, i uint32) {
	rn, rt, rd := i>>16&15, i>>12&15, i>>8&15
	loads := i>>20&1 == 1
	imm12 := i>>15&0x800 | i>>4&0x700 | i&0xff
	switch {
	case i == 0xf3af8000:
		e.Flow = insn.FlowPadding
	case i&0xfe400000 == 0xe8000000:
		m.multiple(e, i)
	case i&0xfff0ffe0 == 0xe8d0f000: // tbb, tbh
		e.Flow = insn.FlowJumpIndirect
		if table := m.Code.Read(m.PC + 3); rn == regPC && len(table) >= 2 {
			e.FirstCase = m.PC + 4 + 2*(uint64(table[0])|uint64(table[1])<<8*uint64(i>>4&1))
		}
	case i&0xff600000 == 0xe8400000: // exclusives
		if loads {
			m.Regs[rt] = insn.Value{}
		}
	case i&0xfe400000 == 0xe8400000: // ldrd, strd
		offset := insn.Number(4 * int64(i&0xff) * (2*int64(i>>23&1) - 1))
		m.transfer(e, loads, i>>24&1 == 1, i>>21&1 == 1, rn, offset, rt, rd)
	case i&0xfe000000 == 0xea000000: // arithmetic on a shifted register
		var operand insn.Value
		if i&0x70f0 == 0 {
			operand = m.Regs[i&15]
		}
		m.thumbArithmetic(i, operand)
	case i&0xef000000 == 0xef000000: // NEON
	case i&0xec000000 == 0xec000000:
		m.coprocessor(i)
	case i&0xfa008000 == 0xf0000000:
		m.thumbArithmetic(i, insn.Number(int64(int32(thumbImmediate(imm12)))))
	case i&0xfbf08000 == 0xf2000000: // addw
		m.Regs[rd] = m.Regs[rn].Plus(int64(imm12))
	case i&0xfbf08000 == 0xf2a00000: // subw
		m.Regs[rd] = m.Regs[rn].Plus(-int64(imm12))
	case i&0xfb708000 == 0xf2400000:
		m.moveWide(rd, rn<<12|imm12, i>>23&1 == 1)
	case i&0xf8008000 == 0xf0008000:
		m.thumbBranch(e, i)
	case i&0xfe000000 == 0xf8000000:
		m.thumbTransfer(e, i)
	case i&0xff800000 == 0xfb800000 && rt != regPC: // long multiplies
		m.Regs[rt], m.Regs[rd] = insn.Value{}, insn.Value{}
	default:
		m.Regs[rd] = insn.Value{}
	}
}

func thumbImmediate(imm12 uint32) uint32 {
	if imm12>>10 == 0 {
		return imm12 & 0xff * [4]uint32{1, 0x00010001, 0x01000100, 0x01010101}[imm12>>8]
	}
	return bits.RotateLeft32(0x80|imm12&0x7f, -int(imm12>>7))
}

func (m decoder) thumbArithmetic(i uint32, operand insn.Value) {
	const orr, add, sub = 2, 8, 13
	var v insn.Value
	switch op, rn := i>>21&15, i>>16&15; {
	case op == add:
		v = insn.Sum(m.Regs[rn], operand, 1)
	case op == sub:
		v = insn.Sum(m.Regs[rn], operand, -1)
	case op == orr && rn == regPC: // mov
		v = operand
	}
	m.Regs[i>>8&15] = v // a comparison names the PC, which each step sets anew
}

func (m decoder) thumbBranch(e *insn.Effect, i uint32) {
	s, j1, j2, low := i>>26&1, i>>13&1, i>>11&1, i&0x7ff
	far := m.PC + 4 + uint64(2*insn.Signed(s<<23|(j1^s^1)<<22|(j2^s^1)<<21|i>>16&0x3ff<<11|low, 24))
	switch kind := i & 0x5000; {
	case kind == 0x5000:
		e.Flow, e.Target = insn.FlowCall, far
	case kind == 0x4000: // blx to ARM code
		e.Flow, e.Target = insn.FlowCall, far&^3
	case kind == 0x1000:
		e.Flow, e.Target = insn.FlowJump, far
	case i>>23&7 != 7:
		e.Flow, e.Target = insn.FlowBranch, m.PC+4+uint64(2*insn.Signed(s<<19|j2<<18|j1<<17|i>>16&0x3f<<11|low, 20))
	case i&0xfff0f000 == 0xf7f0a000: // udf
		e.Flow = insn.FlowDead
	}
}

// thumbTransfer is the wide loads and stores of one register.
func (m decoder) thumbTransfer(e *insn.Effect, i uint32) {
	rn, rt, loads, isWord := i>>16&15, i>>12&15, i>>20&1 == 1, i>>21&3 == 2
	var offset insn.Value
	pre, writeBack := true, false
	switch {
	case i>>24&1 == 1 && !loads: // NEON, which may write back
		if i&15 != regPC {
			m.Regs[rn] = insn.Value{}
		}
		return
	case i>>23&1 == 1:
		offset = insn.Number(int64(i & 0xfff))
	case rn == regPC:
		offset = insn.Number(-int64(i & 0xfff))
	case i>>11&1 == 1:
		offset, pre, writeBack = insn.Number(int64(i&0xff)*(2*int64(i>>9&1)-1)), i>>10&1 == 1, i>>8&1 == 1
	}
	if isWord {
		m.transfer(e, loads, pre, writeBack, rn, offset, rt)
	} else {
		m.transfer(e, loads, pre, writeBack, rn, offset)
		if loads {
			m.Regs[rt] = insn.Value{}
		}
	}
}
