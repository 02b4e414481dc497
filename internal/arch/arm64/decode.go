package arm64

import (
	"encoding/binary"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// A decoder executes instructions on a machine.
type decoder struct{ *insn.Machine }

func step(m *insn.Machine) insn.Effect { return decoder{m}.execute(m.Code.Read(m.PC)) }

const (
	regShadow = 18
	regLR     = 30
)

// getZR reads a register for an instruction in which number 31 is zero, not SP.
func (m decoder) getZR(reg uint32) insn.Value {
	if reg == 31 {
		return insn.Number(0)
	}
	return m.Regs[reg]
}

func (m decoder) setZR(reg uint32, v insn.Value) {
	if reg != 31 {
		m.Regs[reg] = v
	}
}

func (m decoder) execute(code []byte) insn.Effect {
	e := insn.Effect{Size: 4}
	if len(code) < 4 {
		e.Flow = insn.FlowDead
		return e
	}
	i := binary.LittleEndian.Uint32(code)
	rd, rn, rm := i&31, i>>5&31, i>>16&31
	wide, sign := i>>31 == 1, 1-2*int64(i>>30&1)
	relative := func(field uint32, bits int) uint64 { return m.PC + uint64(4*insn.Signed(field, bits)) }
	arithmetic := func(v insn.Value) { // "adds" and "subs" cannot write SP
		if !wide && v.Kind != insn.Constant {
			v = insn.Value{}
		}
		if i>>29&1 == 0 || rd != 31 {
			m.Regs[rd] = v
		}
	}

	switch {
	case i == 0xd503201f: // nop
		e.Flow = insn.FlowPadding
	case i>>16 == 0, i&0xff80001f == 0xd4000000 && i>>21&3 != 0: // udf, brk, hlt
		e.Flow = insn.FlowDead
	case i&0xfc000000 == 0x14000000: // b
		e.Flow, e.Target = insn.FlowJump, relative(i, 26)
	case i&0xfc000000 == 0x94000000: // bl
		e.Flow, e.Target = insn.FlowCall, relative(i, 26)
	case i&0xff000000 == 0x54000000, i&0x7e000000 == 0x34000000: // b.cond, cbz
		e.Flow, e.Target = insn.FlowBranch, relative(i>>5, 19)
	case i&0x7e000000 == 0x36000000: // tbz
		e.Flow, e.Target = insn.FlowBranch, relative(i>>5, 14)
	case i&0xfe1f0000 == 0xd61f0000: // br, blr, ret, with or without authentication
		e.Flow, e.Dest = [8]insn.Flow{insn.FlowJumpIndirect, insn.FlowCallIndirect, insn.FlowReturn, insn.FlowDead, insn.FlowDead, insn.FlowDead, insn.FlowDead, insn.FlowDead}[i>>21&7], m.getZR(rn)
		if e.Flow == insn.FlowReturn && rn == 31 || e.Flow == insn.FlowJumpIndirect && rn == regLR {
			e.Flow, e.Dest = insn.FlowReturn, m.Regs[regLR]
		}
	case i&0xfff00000 == 0xd5300000: // mrs
		m.setZR(rd, insn.Value{})

	case i&0x1f000000 == 0x10000000: // adr, adrp
		offset := insn.Signed(i>>3&^3|i>>29&3, 21)
		e.Target = m.PC + uint64(offset)
		if wide {
			e.Target = m.PC&^0xfff + uint64(offset<<12)
		}
		m.setZR(rd, insn.Number(int64(e.Target)))
	case i&0x1f800000 == 0x11000000: // add, sub immediate
		v := m.Regs[rn].Plus(sign * int64(i>>10&0xfff) << (12 * (i >> 22 & 1)))
		arithmetic(v)
		if v.Kind == insn.Constant {
			e.Target = uint64(v.Add)
		}
	case i&0x1f800000 == 0x12800000: // movn, movz, movk
		shift := 16 * (i >> 21 & 3)
		v, old := insn.Number(int64(i>>5&0xffff)<<shift), m.getZR(rd)
		switch op := i >> 29 & 3; {
		case op == 0:
			v.Add = ^v.Add
		case op == 3 && old.Kind == insn.Constant:
			v.Add |= old.Add &^ (0xffff << shift)
		case op == 3:
			v = insn.Value{}
		}
		m.setZR(rd, v)
	case i&0x1f800000 == 0x12000000 && i>>29&3 != 3, i&0xffa0f800 == 0x04205000: // and, orr, eor immediate; addvl
		m.Regs[rd] = insn.Value{}
	case i&0xbfe0fc00 == 0x8b206000: // add, sub with an unshifted register, where 31 is SP
		arithmetic(insn.Sum(m.Regs[rn], m.getZR(rm), sign))
	case i&0x1fe00000 == 0x0b200000: // the same, extended or shifted
		arithmetic(insn.Value{})
	case i&0xffe0ffe0 == 0xaa0003e0: // mov
		m.setZR(rd, m.getZR(rm))
	case i&0x1fe00000 == 0x1a400000, i&0xffff801f == 0xdac1001e: // ccmp; signing or checking LR
	case i&0x1c000000 == 0x10000000, i&0x0e000000 == 0x0a000000: // other arithmetic
		m.setZR(rd, insn.Value{})
	case i&0x0a000000 == 0x08000000:
		m.memory(i)
	}
	return e
}

func (m decoder) memory(i uint32) {
	rt, rn, vector := i&31, i>>5&31, i>>26&1 == 1
	var (
		offset, size           int64
		regs                   = []uint32{rt, i >> 10 & 31}
		loads, post, writeBack bool
	)
	switch {
	case i&0x3a000000 == 0x28000000: // ldp, stp
		size = 4 << (i >> 31)
		if vector {
			size = 4 << (i >> 30)
		}
		offset, loads = size*insn.Signed(i>>15, 7), i>>22&1 == 1
		post, writeBack = i>>23&3 == 1, i>>23&1 == 1
	case i&0x3b000000 == 0x39000000: // ldr, str with an unsigned offset
		size, regs, loads = 1<<(i>>30), regs[:1], i>>22&3 != 0
		offset = size * int64(i>>10&0xfff)
	case i&0x3b200000 == 0x38000000: // ldur, stur, and those that write back
		size, regs, loads = 1<<(i>>30), regs[:1], i>>22&3 != 0
		offset, post, writeBack = insn.Signed(i>>12, 9), i>>10&3 == 1, i>>10&1 == 1
	default:
		if vector && i&0x3e800000 == 0x0c800000 { // ld1 and kin, post-indexed
			m.Regs[rn] = insn.Value{}
		} else if !vector && i>>22&1 == 1 { // a load of some other form
			m.setZR(rt, insn.Value{})
		}
		return
	}
	if !vector && size == 8 && len(regs) == 1 && i>>22&3 == 2 {
		return // prfm
	}

	base := m.Regs[rn]
	addr := base.Plus(offset)
	if writeBack {
		m.Regs[rn] = addr
	}
	if post {
		addr = base
	}
	for _, reg := range regs {
		switch {
		case vector:
		case loads && reg == regLR && rn == regShadow: // the shadow call stack repeats what LR holds
		case loads && size == 8:
			m.setZR(reg, m.Load(addr))
		case loads:
			m.setZR(reg, insn.Value{})
		case size == 8:
			m.Store(addr, m.getZR(reg))
		}
		addr = addr.Plus(size)
	}
}
