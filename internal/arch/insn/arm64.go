package insn

import "encoding/binary"

const (
	arm64Shadow = 18
	arm64LR     = 30
)

// getZR reads a register for an instruction in which number 31 is zero, not SP.
func (m *machine) getZR(reg uint32) value {
	if reg == 31 {
		return number(0)
	}
	return m.regs[reg]
}

func (m *machine) setZR(reg uint32, v value) {
	if reg != 31 {
		m.regs[reg] = v
	}
}

func (m *machine) stepARM64(code []byte) effect {
	e := effect{size: 4}
	if len(code) < 4 {
		e.flow = dead
		return e
	}
	i := binary.LittleEndian.Uint32(code)
	rd, rn, rm := i&31, i>>5&31, i>>16&31
	wide, sign := i>>31 == 1, 1-2*int64(i>>30&1)
	relative := func(field uint32, bits int) uint64 { return m.pc + uint64(4*signed(field, bits)) }
	arithmetic := func(v value) { // "adds" and "subs" cannot write SP
		if !wide && v.kind != constant {
			v = value{}
		}
		if i>>29&1 == 0 || rd != 31 {
			m.regs[rd] = v
		}
	}

	switch {
	case i == 0xd503201f: // nop
		e.flow = padding
	case i>>16 == 0, i&0xff80001f == 0xd4000000 && i>>21&3 != 0: // udf, brk, hlt
		e.flow = dead
	case i&0xfc000000 == 0x14000000: // b
		e.flow, e.target = jump, relative(i, 26)
	case i&0xfc000000 == 0x94000000: // bl
		e.flow, e.target = call, relative(i, 26)
	case i&0xff000000 == 0x54000000, i&0x7e000000 == 0x34000000: // b.cond, cbz
		e.flow, e.target = branch, relative(i>>5, 19)
	case i&0x7e000000 == 0x36000000: // tbz
		e.flow, e.target = branch, relative(i>>5, 14)
	case i&0xfe1f0000 == 0xd61f0000: // br, blr, ret, with or without authentication
		e.flow, e.dest = [8]flow{jumpIndirect, callIndirect, ret, dead, dead, dead, dead, dead}[i>>21&7], m.getZR(rn)
		if e.flow == ret && rn == 31 || e.flow == jumpIndirect && rn == arm64LR {
			e.flow, e.dest = ret, m.regs[arm64LR]
		}
	case i&0xfff00000 == 0xd5300000: // mrs
		m.setZR(rd, value{})

	case i&0x1f000000 == 0x10000000: // adr, adrp
		offset := signed(i>>3&^3|i>>29&3, 21)
		if e.target = m.pc + uint64(offset); wide {
			e.target = m.pc&^0xfff + uint64(offset<<12)
		}
		m.setZR(rd, number(int64(e.target)))
	case i&0x1f800000 == 0x11000000: // add, sub immediate
		v := m.regs[rn].plus(sign * int64(i>>10&0xfff) << (12 * (i >> 22 & 1)))
		if arithmetic(v); v.kind == constant {
			e.target = uint64(v.add)
		}
	case i&0x1f800000 == 0x12800000: // movn, movz, movk
		shift := 16 * (i >> 21 & 3)
		v, old := number(int64(i>>5&0xffff)<<shift), m.getZR(rd)
		switch op := i >> 29 & 3; {
		case op == 0:
			v.add = ^v.add
		case op == 3 && old.kind == constant:
			v.add |= old.add &^ (0xffff << shift)
		case op == 3:
			v = value{}
		}
		m.setZR(rd, v)
	case i&0x1f800000 == 0x12000000 && i>>29&3 != 3, i&0xffa0f800 == 0x04205000: // and, orr, eor immediate; addvl
		m.regs[rd] = value{}
	case i&0xbfe0fc00 == 0x8b206000: // add, sub with an unshifted register, where 31 is SP
		arithmetic(sum(m.regs[rn], m.getZR(rm), sign))
	case i&0x1fe00000 == 0x0b200000: // the same, extended or shifted
		arithmetic(value{})
	case i&0xffe0ffe0 == 0xaa0003e0: // mov
		m.setZR(rd, m.getZR(rm))
	case i&0x1fe00000 == 0x1a400000, i&0xffff801f == 0xdac1001e: // ccmp; signing or checking LR
	case i&0x1c000000 == 0x10000000, i&0x0e000000 == 0x0a000000: // other arithmetic
		m.setZR(rd, value{})
	case i&0x0a000000 == 0x08000000:
		m.arm64Memory(i)
	}
	return e
}

func (m *machine) arm64Memory(i uint32) {
	rt, rn, vector := i&31, i>>5&31, i>>26&1 == 1
	var (
		offset, size           int64
		regs                   = []uint32{rt, i >> 10 & 31}
		loads, post, writeBack bool
	)
	switch {
	case i&0x3a000000 == 0x28000000: // ldp, stp
		if size = 4 << (i >> 31); vector {
			size = 4 << (i >> 30)
		}
		offset, loads = size*signed(i>>15, 7), i>>22&1 == 1
		post, writeBack = i>>23&3 == 1, i>>23&1 == 1
	case i&0x3b000000 == 0x39000000: // ldr, str with an unsigned offset
		size, regs, loads = 1<<(i>>30), regs[:1], i>>22&3 != 0
		offset = size * int64(i>>10&0xfff)
	case i&0x3b200000 == 0x38000000: // ldur, stur, and those that write back
		size, regs, loads = 1<<(i>>30), regs[:1], i>>22&3 != 0
		offset, post, writeBack = signed(i>>12, 9), i>>10&3 == 1, i>>10&1 == 1
	default:
		if vector && i&0x3e800000 == 0x0c800000 { // ld1 and kin, post-indexed
			m.regs[rn] = value{}
		} else if !vector && i>>22&1 == 1 { // a load of some other form
			m.setZR(rt, value{})
		}
		return
	}
	if !vector && size == 8 && len(regs) == 1 && i>>22&3 == 2 {
		return // prfm
	}

	base := m.regs[rn]
	addr := base.plus(offset)
	if writeBack {
		m.regs[rn] = addr
	}
	if post {
		addr = base
	}
	for _, reg := range regs {
		switch {
		case vector:
		case loads && reg == arm64LR && rn == arm64Shadow: // the shadow call stack repeats what LR holds
		case loads && size == 8:
			m.setZR(reg, m.load(addr))
		case loads:
			m.setZR(reg, value{})
		case size == 8:
			m.store(addr, m.getZR(reg))
		}
		addr = addr.plus(size)
	}
}
