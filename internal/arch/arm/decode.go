package arm

import (
	"encoding/binary"
	"math/bits"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// A decoder executes instructions on a machine.
type decoder struct{ *insn.Machine }

func step(m *insn.Machine) insn.Effect {
	if m.PC&1 != 0 {
		return decoder{m}.stepThumb(m.Code.Read(m.PC - 1))
	}
	return decoder{m}.stepARM(m.Code.Read(m.PC))
}

// resume recovers the state that the instructions before the PC have left.
func resume(m *insn.Machine) {
	if m.PC&1 != 0 {
		decoder{m}.enterIT()
	} else {
		decoder{m}.enterAPCS()
	}
}

// beforeCall notices the "mov lr, pc" that makes a call of the jump after it.
func beforeCall(m *insn.Machine, ra uint64) {
	const movLRPC = 0x1a0e00f // under any condition
	if before := m.Code.Read(m.PC - 4); len(before) >= 4 && binary.LittleEndian.Uint32(before)<<4 == movLRPC<<4 {
		m.Regs[regLR] = insn.Number(int64(ra))
	}
}

const (
	regSP = 13
	regLR = 14
	regPC = 15
)

// conditional settles an instruction's condition. A run of instructions with
// one condition or its opposite, such as "popeq; bxeq", is judged once.
// Unless run is true, e is the whole effect.
func (m decoder) conditional(cond uint8, size uint64) (e insn.Effect, run bool) {
	switch {
	case cond >= insn.Always:
		m.Assumed = insn.Always
	case cond == m.Assumed^1:
		return insn.Effect{Size: size}, false
	case cond != m.Assumed:
		return insn.Effect{Flow: insn.FlowFork, Cond: cond, Size: size}, false
	}
	return insn.Effect{Size: size}, true
}

// enterAPCS finds out whether stepping starts in an APCS prologue, where ip is
// another name for SP: what is stored through one is loaded through the other.
func (m decoder) enterAPCS() {
	const ip, movIPSP = 12, 0xe1a0c00d
	for back := uint64(4); back <= 32; back += 4 {
		if code := m.Code.Read(m.PC - back); len(code) < 4 || binary.LittleEndian.Uint32(code) != movIPSP {
			continue
		}
		before := m.Code.Start(m.PC - back)
		for before.PC < m.PC && before.Step().Flow == insn.FlowNext {
			before.PC += 4
		}
		if sp, ok := before.FromSP(regSP); ok && before.PC == m.PC && before.Regs[ip] == insn.Original(regSP) {
			m.Regs[ip] = insn.Original(regSP).Plus(-sp)
		}
		return
	}
}

// set writes a register. Writing the PC is a jump, and a return if isReturn.
func (m decoder) set(e *insn.Effect, reg uint32, v insn.Value, isReturn bool) {
	switch {
	case reg != regPC:
		m.Regs[reg] = v
	case isReturn:
		e.Flow, e.Dest = insn.FlowReturn, v
	case m.Regs[regLR] == insn.Number(int64(m.PC+e.Size)): // after "mov lr, pc"
		e.Flow, e.Dest = insn.FlowCallIndirect, v
	default:
		e.Flow, e.Dest = insn.FlowJumpIndirect, v
	}
}

// transfer is ldr and str, and with two registers ldrd and strd.
func (m decoder) transfer(e *insn.Effect, loads, pre, writeBack bool, rn uint32, offset insn.Value, regs ...uint32) {
	addr := m.Regs[rn]
	if rn == regPC {
		addr.Add &^= 3
	}
	moved := insn.Sum(addr, offset, 1)
	if pre {
		addr = moved
	}
	if writeBack {
		m.Regs[rn] = moved
	}
	for _, reg := range regs {
		switch {
		case !loads:
			m.Store(addr, m.Regs[reg])
		case rn == regPC && addr.Kind == insn.Constant && reg != regPC: // a literal, such as the size of a large frame
			m.Regs[reg] = insn.Value{}
			if word := m.Code.Read(uint64(addr.Add)); len(word) >= 4 {
				m.Regs[reg] = insn.Number(int64(int32(binary.LittleEndian.Uint32(word))))
			}
		default:
			m.set(e, reg, m.Load(addr), rn == regSP && writeBack)
		}
		addr = addr.Plus(4)
	}
}

// multiple is ldm and stm, whose bits ARM and Thumb-2 share.
func (m decoder) multiple(e *insn.Effect, i uint32) {
	before, up, writeBack, loads, rn := i>>24&1 == 1, i>>23&1 == 1, i>>21&1 == 1, i>>20&1 == 1, i>>16&15
	size := 4 * int64(bits.OnesCount16(uint16(i)))
	addr := m.Regs[rn]
	moved := addr.Plus(size)
	if !up {
		addr = addr.Plus(-size)
		moved = addr
	}
	if before == up {
		addr = addr.Plus(4)
	}
	if writeBack {
		m.Regs[rn] = moved
	}
	for list := uint16(i); list != 0; list &= list - 1 {
		if reg := uint32(bits.TrailingZeros16(list)); loads {
			m.set(e, reg, m.Load(addr), true)
		} else {
			m.Store(addr, m.Regs[reg])
		}
		addr = addr.Plus(4)
	}
}

// coprocessor is vpush, vpop and their kin, whose bits ARM and Thumb-2 share.
func (m decoder) coprocessor(i uint32) {
	rn, rt, loads := i>>16&15, i>>12&15, i>>20&1 == 1
	switch {
	case i&0x0ff00000 == 0x0c500000: // to two core registers
		m.Regs[rt], m.Regs[rn] = insn.Value{}, insn.Value{}
	case i&0x0e200000 == 0x0c200000: // with write-back
		m.Regs[rn] = m.Regs[rn].Plus(4 * int64(i&0xff) * (2*int64(i>>23&1) - 1))
	case i&0x0f000010 == 0x0e000010 && loads: // to one core register
		m.Regs[rt] = insn.Value{}
	}
}

// moveWide is movw and movt.
func (m decoder) moveWide(rd, imm uint32, top bool) {
	switch old := m.Regs[rd]; {
	case !top:
		m.Regs[rd] = insn.Number(int64(imm))
	case old.Kind == insn.Constant:
		m.Regs[rd] = insn.Number(int64(int32(imm<<16 | uint32(old.Add)&0xffff)))
	default:
		m.Regs[rd] = insn.Value{}
	}
}

func (m decoder) stepARM(code []byte) insn.Effect {
	if len(code) < 4 || m.PC&3 != 0 {
		return insn.Effect{Flow: insn.FlowDead, Size: 4}
	}
	i := binary.LittleEndian.Uint32(code)
	e, run := m.conditional(uint8(i>>28), 4)
	if !run {
		return e
	}
	m.Regs[regPC] = insn.Number(int64(m.PC + 8))
	rn, rd, rm := i>>16&15, i>>12&15, i&15
	pre, loads, sign := i>>24&1 == 1, i>>20&1 == 1, 2*int64(i>>23&1)-1
	writeBack := !pre || i>>21&1 == 1
	target := m.PC + 8 + uint64(4*insn.Signed(i, 24))

	switch {
	case i>>25 == 0x7d: // blx to Thumb code
		e.Flow, e.Target = insn.FlowCall, target+uint64(i>>23&2)|1
	case i>>28 == 15: // preloads, barriers and NEON
	case i&0x0ff000f0 == 0x07f000f0, i&0x0ff000f0 == 0x01200070: // udf, bkpt
		e.Flow = insn.FlowDead
	case i == 0xe320f000, i == 0xe1a00000, i == 0xd4d4d4d4: // nop, and lld's filler
		e.Flow = insn.FlowPadding
	case i&0x0f000000 == 0x0a000000:
		e.Flow, e.Target = insn.FlowJump, target
	case i&0x0f000000 == 0x0b000000:
		e.Flow, e.Target = insn.FlowCall, target
	case i&0x0ffffff0 == 0x012fff10: // bx
		m.set(&e, regPC, m.Regs[rm], rm == regLR)
	case i&0x0ffffff0 == 0x012fff30: // blx
		e.Flow, e.Dest = insn.FlowCallIndirect, m.Regs[rm]
	case i&0x0e000000 == 0x08000000:
		m.multiple(&e, i)
	case i&0x0c000000 == 0x0c000000:
		m.coprocessor(i)
	case i&0x0e000010 == 0x06000010: // media instructions, which have their result in either field
		if i&0x01000000 != 0 && i&0x00800000 == 0 {
			rd = rn
		}
		m.Regs[rd] = insn.Value{}
	case i&0x0c000000 == 0x04000000: // ldr, str, ldrb, strb
		offset := insn.Number(sign * int64(i&0xfff))
		if i>>25&1 == 1 {
			offset = insn.Value{}
		}
		m.transfer(&e, loads, pre, writeBack, rn, offset, rd)
	case i&0x0e0000f0 == 0x00000090: // multiplies, swaps and exclusives
		if !pre {
			m.Regs[rn] = insn.Value{}
		}
	case i&0x0e000090 == 0x00000090: // halfwords and pairs
		offset := insn.Number(sign * int64(i>>4&0xf0|i&15))
		if i>>22&1 == 0 {
			offset = insn.Value{}
		}
		if pair := !loads && i>>6&1 == 1; pair && rd < regLR {
			m.transfer(&e, i>>5&1 == 0, pre, writeBack, rn, offset, rd, rd+1)
		} else {
			m.transfer(&e, loads, pre, writeBack, rn, offset)
			if loads {
				m.Regs[rd] = insn.Value{}
			}
		}
	case i&0x0fb00000 == 0x03000000:
		m.moveWide(rd, i>>4&0xf000|i&0xfff, i>>22&1 == 1)
	case i&0x01800000 == 0x01000000: // comparisons, hints and the like
	default:
		m.armArithmetic(&e, i)
	}
	return e
}

func (m decoder) armArithmetic(e *insn.Effect, i uint32) {
	const sub, add, mov = 2, 4, 13
	var operand, v insn.Value
	if i>>25&1 == 1 {
		operand = insn.Number(int64(int32(bits.RotateLeft32(i&0xff, -int(i>>7&30)))))
	} else if i&0xff0 == 0 {
		operand = m.Regs[i&15]
	}
	switch op := i >> 21 & 15; op {
	case add, sub:
		v = insn.Sum(m.Regs[i>>16&15], operand, int64(op)-3)
	case mov:
		v = operand
	}
	m.set(e, i>>12&15, v, i&0x0fffffff == 0x01a0f00e) // mov pc, lr
	if i&0x0ffff000 == 0x008ff000 {                   // add pc, pc, into branches or unrolled code
		e.FirstCase = m.PC + 8
	}
}
