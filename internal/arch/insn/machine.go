// Package insn proves what a stack frame looks like by stepping through its
// function's instructions, where unwind tables are absent or stale.
//
// It runs the code on symbols in place of values: "SP + 16", "the word at
// FP - 8". Compilers keep the frame's shape at an instruction the same on every
// path to it, so any one path gives the answer. The decoders follow only what
// moves SP, the frame pointers and the return address.
//
// Addresses are link-time addresses. On 32-bit ARM, bit 0 marks Thumb code.
package insn

import "github.com/perfunwind/perfunwind/frame"

// Code is a binary's instructions.
type Code struct {
	Arch frame.Arch
	ISA  *ISA
	// Read returns the bytes from an address on, or nil.
	Read func(addr uint64) []byte
	// IsStub, if set, reports whether an address is in the PLT.
	IsStub func(addr uint64) bool
}

// A value is what a register or a stack slot holds, in terms of the registers where stepping began.
type value struct {
	kind kind
	reg  uint8
	slot int32
	add  int64
}

type kind uint8

const (
	unknown  kind = iota
	constant      // add
	inGlobal      // [add]
	inReg         // reg + add
	inSlot        // [reg + slot] + add
	viaSlot       // [[reg + slot] + add]
)

func number(n int64) value     { return value{kind: constant, add: n} }
func original(reg uint8) value { return value{kind: inReg, reg: reg} }

func (v value) plus(n int64) value {
	if v.kind != constant && v.kind != inReg && v.kind != inSlot && n != 0 {
		return value{}
	}
	v.add += n
	return v
}

// sum returns a + b, or a - b if sign is negative.
func sum(a, b value, sign int64) value {
	switch {
	case b.kind == constant:
		return a.plus(sign * b.add)
	case a.kind == constant && sign > 0:
		return b.plus(a.add)
	}
	return value{}
}

// flow is where an instruction goes next.
type flow uint8

const (
	next         flow = iota
	branch            // to target, or to the next instruction
	jump              // to target
	jumpIndirect      // through dest: a switch, or a tail call
	call              // of target
	callIndirect      // through dest
	ret               // to dest
	fork              // not executed: ARM's condition cond must be assumed first
	padding           // a no-op between functions
	dead              // a trap, or not an instruction
)

// An effect is what step has to say about one instruction.
type effect struct {
	flow   flow
	cond   uint8
	size   uint64
	target uint64 // for next, an address that the instruction computed, if any
	dest   value
	first  uint64 // for jumpIndirect, the first case of a switch whose table follows it
}

const maxStores = 32

type machine struct {
	code   *Code
	abi    *frame.ABI
	pc     uint64
	regs   [32]value
	stores [maxStores]store
	stored int
	callSP value // SP at the last call that was passed

	assumed uint8 // ARM: the condition that holds on this path, or always
	itState uint8 // Thumb: the rest of an IT block
}

type store struct{ addr, v value }

func (c *Code) start(pc uint64) machine {
	m := machine{code: c, abi: c.Arch.ABI(), pc: pc, assumed: always}
	for reg := range m.regs {
		m.regs[reg] = original(uint8(reg))
	}
	return m
}

// step executes the instruction at pc, but for moving pc and for a call's effects.
func (m *machine) step() effect {
	var e effect
	switch arch := m.code.Arch; {
	case arch == frame.AMD64 || arch == frame.I386:
		e = m.stepX86(m.code.Read(m.pc))
	case arch == frame.ARM64:
		e = m.stepARM64(m.code.Read(m.pc))
	case arch == frame.ARM && m.pc&1 != 0:
		e = m.stepThumb(m.code.Read(m.pc - 1))
	case arch == frame.ARM:
		e = m.stepARM(m.code.Read(m.pc))
	default:
		e = effect{flow: dead, size: 1}
	}
	e.target = m.abi.Wrap(e.target)
	return e
}

// forget drops the registers that a call may have changed.
func (m *machine) forget() {
	for reg := range m.regs {
		if m.abi.Preserved>>reg&1 == 0 {
			m.regs[reg] = value{}
		}
	}
}

func (m *machine) load(addr value) value {
	for _, s := range m.stores[:m.stored] {
		if s.addr == addr {
			return s.v
		}
	}
	switch {
	case addr.kind == constant:
		return value{kind: inGlobal, add: int64(m.abi.Wrap(uint64(addr.add)))}
	case addr.kind == inReg && addr.add == int64(int32(addr.add)):
		return value{kind: inSlot, reg: addr.reg, slot: int32(addr.add)}
	case addr.kind == inSlot:
		addr.kind = viaSlot
		return addr
	}
	return value{}
}

// store remembers a write to the stack. A prologue's come first, so those past maxStores can go.
func (m *machine) store(addr, v value) {
	if addr.kind != inReg || addr.reg != m.abi.SP && addr.reg != m.abi.FP && addr.reg != m.abi.AltFP {
		return
	}
	for i := range m.stores[:m.stored] {
		if m.stores[i].addr == addr {
			m.stores[i].v = v
			return
		}
	}
	if m.stored < maxStores {
		m.stores[m.stored] = store{addr, v}
		m.stored++
	}
}

// signed sign-extends the low bits of v.
func signed(v uint32, bits int) int64 { return int64(int32(v<<(32-bits)) >> (32 - bits)) }
