// Package insn proves what a stack frame looks like by stepping through its
// function's instructions, where unwind tables are absent or stale.
//
// It runs the code on symbols in place of values: "SP + 16", "the word at
// FP - 8". Compilers keep the frame's shape at an instruction the same on every
// path to it, so any one path gives the answer. The decoders follow only what
// moves SP, the frame pointers and the return address.
//
// Addresses are link-time addresses. They carry frame.ABI.ModeBit, where there is one.
// The package knows no CPU: an ISA supplies the decoder.
package insn

import (
	"sync"

	"github.com/perfunwind/perfunwind/frame"
)

// Code is a binary's instructions.
type Code struct {
	Arch frame.Arch
	ISA  *ISA
	// Read returns the bytes from an address on, or nil.
	Read func(addr uint64) []byte
	// IsStub, if set, reports whether an address is in the PLT.
	IsStub func(addr uint64) bool
	// Memo holds what Remember keeps.
	Memo *sync.Map

	// See JudgingCalls.
	layout          Layout
	depth           int // how many calls deep callees are still read
	checksAlignment bool
}

// A Value is what a register or a stack slot holds, in terms of the registers where stepping began.
type Value struct {
	Kind ValueKind
	reg  uint8
	slot int32
	Add  int64
}

// ValueKind says how a Value is computed.
type ValueKind uint8

// The kinds of Value. A decoder needs to tell only constants from the rest.
const (
	unknown  ValueKind = iota
	Constant           // add
	inGlobal           // [add]
	inReg              // reg + add
	inSlot             // [reg + slot] + add
	viaSlot            // [[reg + slot] + add]
)

// Number returns a constant.
func Number(n int64) Value { return Value{Kind: Constant, Add: n} }

// Original returns what a register held where stepping began.
func Original(reg uint8) Value { return Value{Kind: inReg, reg: reg} }

// Plus returns v + n.
func (v Value) Plus(n int64) Value {
	if v.Kind != Constant && v.Kind != inReg && v.Kind != inSlot && n != 0 {
		return Value{}
	}
	v.Add += n
	return v
}

// Sum returns a + b, or a - b if sign is negative.
func Sum(a, b Value, sign int64) Value {
	switch {
	case b.Kind == Constant:
		return a.Plus(sign * b.Add)
	case a.Kind == Constant && sign > 0:
		return b.Plus(a.Add)
	}
	return Value{}
}

// Flow is where an instruction goes next.
type Flow uint8

// The flows.
const (
	FlowNext         Flow = iota
	FlowBranch            // to Target, or to the next instruction
	FlowJump              // to Target
	FlowJumpIndirect      // through Dest: a switch, or a tail call
	FlowCall              // of Target
	FlowCallIndirect      // through Dest
	FlowReturn            // to Dest
	FlowFork              // not executed: the condition Cond must be assumed first
	FlowPadding           // a no-op between functions
	FlowDead              // a trap, or not an instruction
)

// An Effect is what Step has to say about one instruction.
type Effect struct {
	Flow Flow
	Cond uint8
	// Thunk marks a call of a helper that the decoder has executed as part of the instruction.
	Thunk     bool
	Size      uint64
	Target    uint64 // for FlowNext, an address that the instruction computed, if any
	Dest      Value
	Pops      int64  // for FlowReturn, the bytes of arguments that it also takes off the stack
	FirstCase uint64 // for FlowJumpIndirect, the first case of a switch whose table follows it
}

// Always is the condition of an unconditional instruction. Flipping bit 0 of any other gives its opposite.
const Always = 14

const maxStores = 32

// A Machine is the state of one path through the code.
type Machine struct {
	Code   *Code
	ABI    *frame.ABI
	PC     uint64
	Regs   [32]Value // by DWARF number
	stores [maxStores]store
	stored int
	callSP Value // SP at the last call that was passed with no proof that it returns

	Assumed uint8 // the condition that holds on this path, or Always
	ITState uint8 // the conditions of the next instructions, where one instruction sets them for several
}

type store struct{ addr, v Value }

// Start returns a machine that is about to execute the instruction at pc.
func (c *Code) Start(pc uint64) (m Machine) {
	m.reset(c, pc)
	return m
}

func (m *Machine) reset(c *Code, pc uint64) {
	m.Code = c
	m.ABI = c.Arch.ABI()
	m.PC = pc
	for reg := range m.Regs {
		m.Regs[reg] = Original(uint8(reg))
	}
	m.stored = 0
	m.callSP = Value{}
	m.Assumed = Always
	m.ITState = 0
}

// machines are reused because one that is passed to a decoder cannot stay on the stack, and takes over a kilobyte.
var machines = sync.Pool{New: func() any { return new(Machine) }}

// borrow is Start for a machine that goes back into machines.
func (c *Code) borrow(pc uint64) *Machine {
	m := machines.Get().(*Machine)
	m.reset(c, pc)
	return m
}

// Step executes the instruction at PC, but for moving PC and for a call's effects.
func (m *Machine) Step() Effect {
	step := m.Code.ISA.Step
	if step == nil {
		return Effect{Flow: FlowDead, Size: 1}
	}
	e := step(m)
	e.Target = m.ABI.Wrap(e.Target)
	return e
}

// forget drops the registers that a call may have changed.
func (m *Machine) forget() {
	for reg := range m.Regs {
		if m.ABI.Preserved>>reg&1 == 0 {
			m.Regs[reg] = Value{}
		}
	}
}

// Load returns the word at an address.
func (m *Machine) Load(addr Value) Value {
	for _, s := range m.stores[:m.stored] {
		if s.addr == addr {
			return s.v
		}
	}
	switch {
	case addr.Kind == Constant:
		return Value{Kind: inGlobal, Add: int64(m.ABI.Wrap(uint64(addr.Add)))}
	case addr.Kind == inReg && addr.Add == int64(int32(addr.Add)):
		return Value{Kind: inSlot, reg: addr.reg, slot: int32(addr.Add)}
	case addr.Kind == inSlot:
		addr.Kind = viaSlot
		return addr
	}
	return Value{}
}

// Store remembers a write to the stack. A prologue's come first, so those past maxStores can go.
func (m *Machine) Store(addr, v Value) {
	if addr.Kind != inReg || addr.reg != m.ABI.SP && addr.reg != m.ABI.FP && addr.reg != m.ABI.AltFP {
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

// Signed sign-extends the low bits of v.
func Signed(v uint32, bits int) int64 { return int64(int32(v<<(32-bits)) >> (32 - bits)) }
