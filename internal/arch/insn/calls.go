package insn

import "iter"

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
	// Target is where it leads, without the mode bit. If Indirect, it is the GOT
	// slot that holds the destination, or 0 if that comes from elsewhere.
	Target uint64
	Entry  uint64 // a direct Target, with the mode bit
}

func (m *Machine) transfer(e Effect) (Transfer, bool) {
	t := Transfer{Addr: m.PC, Next: m.PC + e.Size, Target: e.Target &^ m.ABI.ModeBit, Entry: e.Target}
	switch e.Flow {
	case FlowCall, FlowCallIndirect:
		t.Kind = Call
	case FlowJump, FlowBranch, FlowJumpIndirect:
		t.Kind = Jump
	case FlowReturn:
		t.Kind = Return
	default:
		t.Kind = Address
		return t, e.Target != 0
	}
	t.Indirect = e.Flow == FlowCallIndirect || e.Flow == FlowJumpIndirect
	if t.Indirect && e.Dest.Kind == inGlobal {
		t.Target = uint64(e.Dest.Add)
	}
	return t, true
}

// stepAlways steps as if every condition held.
func (m *Machine) stepAlways() Effect {
	e := m.Step()
	if e.Flow == FlowFork {
		m.Assumed = e.Cond
		e = m.Step()
	}
	m.Assumed = Always
	return e
}

// maxSweep bounds the code that is read as one function or PLT.
const maxSweep = 4 << 20

// Transfers reads the code from start to end straight through.
func (c *Code) Transfers(start, end uint64) iter.Seq[Transfer] {
	return func(yield func(Transfer) bool) {
		m := c.borrow(start)
		defer machines.Put(m)
		for m.PC < end && m.PC-start < maxSweep {
			e := m.stepAlways()
			if t, ok := m.transfer(e); ok && !yield(t) {
				return
			}
			if e.Flow == FlowCall || e.Flow == FlowCallIndirect {
				m.forget()
			}
			m.PC += e.Size
		}
	}
}

// CallBefore returns the call instruction that ends at ra, if the bytes there can be one.
func (c *Code) CallBefore(ra uint64) (Transfer, bool) {
	m := c.borrow(ra)
	defer machines.Put(m)
	for _, size := range c.ISA.CallSizes {
		m.reset(c, ra-size)
		if prepare := c.ISA.BeforeCall; prepare != nil {
			prepare(m, ra)
		}
		e := m.stepAlways()
		t, _ := m.transfer(e)
		// Four bytes of an operand can follow what looks like a call's opcode, so its target must exist.
		if e.Size == size && (e.Flow == FlowCallIndirect || e.Flow == FlowCall && c.Read(t.Target) != nil) {
			return t, true
		}
		if e.Size == size && e.Thunk {
			t.Kind = Call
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

// Stubs finds the entries in a PLT section, whatever the linker. got is the address of the GOT.
func (c *Code) Stubs(start, end, got uint64) []Stub {
	var stubs []Stub
	var m Machine
	for pc := start; pc < end && pc-start < maxSweep; {
		m = c.Start(pc)
		if prepare := c.ISA.BeforeStub; prepare != nil {
			prepare(&m, got)
		}
		e := m.stepAlways()
		for ; m.PC < end && e.Flow == FlowNext || e.Flow == FlowPadding && m.PC > pc && m.PC < end; e = m.stepAlways() {
			m.PC += e.Size
		}
		switch t, _ := m.transfer(e); {
		case e.Flow == FlowJumpIndirect && t.Target != 0:
			stubs = append(stubs, Stub{Start: pc, End: t.Next, Slot: t.Target})
		case e.Flow == FlowJump && len(stubs) > 0 && stubs[len(stubs)-1].End == pc:
			stubs[len(stubs)-1].End = t.Next // x86's "push; jmp" for lazy binding
		}
		pc = m.PC + e.Size
	}
	return stubs
}

// InStub gives the row inside a PLT entry. It is that of a function just
// called, until x86 pushes a number for lazy binding and jumps on.
func (c *Code) InStub(pc uint64) Frame {
	m := c.Start(pc)
	lazy := !m.ABI.HasLinkRegister() && m.Step().Flow == FlowJump
	m = c.Start(pc)
	if lazy {
		m.Regs[m.ABI.SP].Add -= int64(m.ABI.WordSize)
	}
	var f Frame
	m.built(&f)
	return f
}
