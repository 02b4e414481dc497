package insn

import (
	"encoding/binary"
	"iter"

	"github.com/perfunwind/perfunwind/frame"
)

// Kind is what a Transfer does.
type Kind uint8

// The kinds of Transfer.
const (
	Call Kind = iota
	Jump      // conditional or not; out of the function, it is a tail call
	Return
	Address // computes Target, as an ifunc resolver does for each choice
)

// A Transfer is an instruction that leads to other code, or names it.
type Transfer struct {
	Kind     Kind
	Addr     uint64
	Next     uint64 // the address after it: a call's return address
	Indirect bool
	// Target is where it leads, without the Thumb bit. If Indirect, it is the GOT
	// slot that holds the destination, or 0 if that comes from elsewhere.
	Target uint64
	Entry  uint64 // a direct Target, with the Thumb bit
}

func (m *machine) transfer(e effect) (Transfer, bool) {
	t := Transfer{Addr: m.pc, Next: m.pc + e.size, Target: e.target &^ m.thumbBit(), Entry: e.target}
	switch e.flow {
	case call, callIndirect:
		t.Kind = Call
	case jump, branch, jumpIndirect:
		t.Kind = Jump
	case ret:
		t.Kind = Return
	default:
		t.Kind = Address
		return t, e.target != 0
	}
	if t.Indirect = e.flow == callIndirect || e.flow == jumpIndirect; t.Indirect && e.dest.kind == inGlobal {
		t.Target = uint64(e.dest.add)
	}
	return t, true
}

// stepAlways steps as if every condition held.
func (m *machine) stepAlways() effect {
	e := m.step()
	if e.flow == fork {
		m.assumed = e.cond
		e = m.step()
	}
	m.assumed = always
	return e
}

// maxSweep bounds the code that is read as one function or PLT.
const maxSweep = 4 << 20

// Transfers reads the code from start to end straight through.
func (c *Code) Transfers(start, end uint64) iter.Seq[Transfer] {
	return func(yield func(Transfer) bool) {
		for m := c.start(start); m.pc < end && m.pc-start < maxSweep; {
			e := m.stepAlways()
			if t, ok := m.transfer(e); ok && !yield(t) {
				return
			}
			if e.flow == call || e.flow == callIndirect {
				m.forget()
			}
			m.pc += e.size
		}
	}
}

// CallBefore returns the call instruction that ends at ra, if the bytes there can be one.
func (c *Code) CallBefore(ra uint64) (Transfer, bool) {
	sizes := []uint64{4}
	switch {
	case c.Arch == frame.AMD64 || c.Arch == frame.I386:
		sizes = []uint64{5, 6, 2, 3, 4, 7, 8}
	case c.Arch == frame.ARM && ra&1 != 0:
		sizes = []uint64{4, 2}
	}
	for _, size := range sizes {
		m := c.start(ra - size)
		if c.Arch == frame.ARM {
			if before := c.Read(m.pc - 4); len(before) >= 4 && binary.LittleEndian.Uint32(before)<<4 == 0x1a0e00f<<4 {
				m.regs[armLR] = number(int64(ra)) // mov lr, pc
			}
		}
		e := m.stepAlways()
		t, _ := m.transfer(e)
		// Four bytes of an operand can follow what looks like a call's opcode, so its target must exist.
		if e.size == size && (e.flow == callIndirect || e.flow == call && c.Read(t.Target) != nil) {
			return t, true
		}
		if e.size == size && c.Arch == frame.I386 && e.flow == next && size == 5 && c.Read(m.pc)[0] == 0xe8 {
			t.Kind = Call // of a thunk, which step treats as one instruction
			return t, true
		}
	}
	return Transfer{}, false
}

// A Stub is an entry of the PLT.
type Stub struct {
	Start, End uint64
	Slot       uint64 // the GOT slot that it jumps through
}

// Stubs finds the entries in a PLT section, whatever the linker. got is the address in i386's ebx.
func (c *Code) Stubs(start, end, got uint64) []Stub {
	var stubs []Stub
	for pc := start; pc < end && pc-start < maxSweep; {
		m := c.start(pc)
		if c.Arch == frame.I386 {
			m.regs[3] = number(int64(got))
		}
		e := m.stepAlways()
		for ; m.pc < end && e.flow == next || e.flow == padding && m.pc > pc && m.pc < end; e = m.stepAlways() {
			m.pc += e.size
		}
		switch t, _ := m.transfer(e); {
		case e.flow == jumpIndirect && t.Target != 0:
			stubs = append(stubs, Stub{Start: pc, End: t.Next, Slot: t.Target})
		case e.flow == jump && len(stubs) > 0 && stubs[len(stubs)-1].End == pc:
			stubs[len(stubs)-1].End = t.Next // x86's "push; jmp" for lazy binding
		}
		pc = m.pc + e.size
	}
	return stubs
}

// InStub gives the row inside a PLT entry. It is that of a function just
// called, until x86 pushes a number for lazy binding and jumps on.
func (c *Code) InStub(pc uint64) Frame {
	m := c.start(pc)
	lazy := m.abi.LR == frame.NoReg && m.step().flow == jump
	if m = c.start(pc); lazy {
		m.regs[m.abi.SP].add -= int64(m.abi.WordSize)
	}
	var f Frame
	m.built(&f)
	return f
}
