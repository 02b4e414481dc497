package riscv64

import (
	"encoding/binary"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

const (
	regZero = 0
	regRA   = 1
	regSP   = 2
	regT0   = 5 // the link register of the routines that -msave-restore calls
	regFP   = 8
	regPC   = 32
)

// The major opcodes, by their names in the specification.
const (
	opLoad    = 0x03
	opLoadFP  = 0x07
	opMiscMem = 0x0f
	opImm     = 0x13
	opAUIPC   = 0x17
	opImm32   = 0x1b
	opStore   = 0x23
	opStoreFP = 0x27
	opAMO     = 0x2f
	opOp      = 0x33
	opLUI     = 0x37
	opOp32    = 0x3b
	opMAdd    = 0x43
	opMSub    = 0x47
	opNMSub   = 0x4b
	opNMAdd   = 0x4f
	opOpFP    = 0x53
	opOpV     = 0x57
	opBranch  = 0x63
	opJALR    = 0x67
	opJAL     = 0x6f
	opSystem  = 0x73
)

// A decoder executes instructions on a machine.
type decoder struct{ *insn.Machine }

func step(m *insn.Machine) insn.Effect {
	e := decoder{m}.execute()
	if e.Thunk {
		return decoder{m}.callSave(e)
	}
	return e
}

func (m decoder) execute() insn.Effect {
	code := m.Code.Read(m.PC)
	switch {
	case len(code) < 2 || m.PC&1 != 0:
	case code[0]&3 != 3:
		return m.compressed(uint32(binary.LittleEndian.Uint16(code)))
	case len(code) >= 4:
		return m.full(binary.LittleEndian.Uint32(code))
	}
	return insn.Effect{Flow: insn.FlowDead, Size: 2}
}

func (m decoder) get(reg uint32) insn.Value {
	if reg == regZero {
		return insn.Number(0)
	}
	return m.Regs[reg]
}

func (m decoder) set(reg uint32, v insn.Value) {
	if reg != regZero {
		m.Regs[reg] = v
	}
}

// field returns the bits of i from high down to low, moved to start at bit to.
func field(i uint32, high, low, to int) uint32 { return i >> low & (1<<(high-low+1) - 1) << to }

// full executes an instruction of four bytes.
func (m decoder) full(i uint32) insn.Effect {
	const nop, ebreak, unimp = 0x00000013, 0x00100073, 0xc0001073
	const add, shiftLeft, doubleword = 0, 1, 3 // values of funct3
	e := insn.Effect{Size: 4}
	rd, rs1, rs2 := i>>7&31, i>>15&31, i>>20&31
	funct3, funct7 := i>>12&7, i>>25
	imm, upper := insn.Signed(i>>20, 12), int64(int32(i&^0xfff))

	switch op := i & 0x7f; {
	case i == nop:
		e.Flow = insn.FlowPadding
	case i == ebreak, i == unimp:
		e.Flow = insn.FlowDead
	case op == opJAL:
		offset := field(i, 31, 31, 20) | field(i, 30, 21, 1) | field(i, 20, 20, 11) | field(i, 19, 12, 12)
		m.jumpTo(&e, rd, m.PC+uint64(insn.Signed(offset, 21)))
	case op == opJALR && funct3 == 0:
		if base, ok := m.precedingAUIPC(rs1); ok {
			m.jumpTo(&e, rd, base+uint64(imm))
		} else {
			m.jumpThrough(&e, rd, rs1, imm)
		}
	case op == opBranch:
		offset := field(i, 31, 31, 12) | field(i, 30, 25, 5) | field(i, 11, 8, 1) | field(i, 7, 7, 11)
		e.Flow, e.Target = insn.FlowBranch, m.PC+uint64(insn.Signed(offset, 13))

	case op == opLoad && funct3 == doubleword:
		m.set(rd, m.Load(m.get(rs1).Plus(imm)))
	case op == opStore && funct3 == doubleword:
		m.Store(m.get(rs1).Plus(insn.Signed(funct7<<5|rd, 12)), m.get(rs2))
	case op == opLUI:
		m.set(rd, insn.Number(upper))
	case op == opAUIPC:
		m.set(rd, insn.Number(int64(m.PC)+upper))
	case op == opImm && funct3 == add:
		m.set(rd, m.get(rs1).Plus(imm))
		if base, ok := m.precedingAUIPC(rs1); ok {
			e.Target = base + uint64(imm)
		}
	case op == opImm && funct3 == shiftLeft && imm>>6 == 0:
		m.set(rd, shifted(m.get(rs1), imm))
	case op == opImm32 && funct3 == add:
		m.set(rd, addWord(m.get(rs1), imm))
	case op == opOp && funct3 == add && funct7 == 0:
		m.set(rd, insn.Sum(m.get(rs1), m.get(rs2), 1))
	case op == opOp && funct3 == add && funct7 == 0x20:
		m.set(rd, insn.Sum(m.get(rs1), m.get(rs2), -1))

	case !isKnown(op):
		e.Flow = insn.FlowDead
	case writesInteger(i):
		m.set(rd, insn.Value{})
	}
	return e
}

func isKnown(op uint32) bool {
	switch op {
	case opLoad, opLoadFP, opMiscMem, opImm, opImm32, opStore, opStoreFP, opAMO, opOp, opOp32,
		opMAdd, opMSub, opNMSub, opNMAdd, opOpFP, opOpV, opSystem:
		return true
	}
	return false
}

// writesInteger reports whether an instruction's rd is an integer register.
func writesInteger(i uint32) bool {
	switch i & 0x7f {
	case opLoad, opImm, opImm32, opAMO, opOp, opOp32, opSystem:
		return true
	case opOpFP:
		const compare, toInteger, moveOut = 0x14, 0x18, 0x1c
		return i>>27 == compare || i>>27 == toInteger || i>>27 == moveOut
	case opOpV:
		const maskVector, configure, toScalar = 2, 7, 0x10
		return i>>12&7 == configure || i>>12&7 == maskVector && i>>26 == toScalar
	}
	return false
}

// shifted is slli, with which compilers make the size of a large frame.
func shifted(v insn.Value, bits int64) insn.Value {
	if v.Kind != insn.Constant {
		return insn.Value{}
	}
	return insn.Number(v.Add << bits)
}

// addWord is addiw.
func addWord(v insn.Value, n int64) insn.Value {
	if v.Kind != insn.Constant {
		return insn.Value{}
	}
	return insn.Number(int64(int32(v.Add + n)))
}

// precedingAUIPC returns what the instruction before has put in a register, if that is an auipc.
// The pair is read as one, so that a far call is direct even where stepping starts at its second half.
func (m decoder) precedingAUIPC(reg uint32) (uint64, bool) {
	code := m.Code.Read(m.PC - 4)
	if len(code) < 4 || reg == regZero {
		return 0, false
	}
	i := binary.LittleEndian.Uint32(code)
	return m.PC - 4 + uint64(int32(i&^0xfff)), i&0xfff == reg<<7|opAUIPC
}

// jumpTo is a jump to a known address that leaves its return address in link.
func (m decoder) jumpTo(e *insn.Effect, link uint32, target uint64) {
	e.Flow, e.Target = insn.FlowJump, target
	if link == regRA {
		e.Flow = insn.FlowCall
		return
	}
	e.Thunk = link == regT0
	m.set(link, insn.Number(int64(m.PC+e.Size)))
}

// jumpThrough is a jump to the address in a register. A PLT stub links in t1, and never comes back.
func (m decoder) jumpThrough(e *insn.Effect, link, reg uint32, offset int64) {
	e.Dest = m.get(reg).Plus(offset)
	switch {
	case link == regRA:
		e.Flow = insn.FlowCallIndirect
	case link == regZero && reg == regRA:
		e.Flow = insn.FlowReturn
	default:
		e.Flow = insn.FlowJumpIndirect
	}
}
