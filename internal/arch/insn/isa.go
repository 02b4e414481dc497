package insn

import (
	"bytes"

	"github.com/perfunwind/perfunwind/dwarfunwind"
)

// An ISA is how one architecture's instructions are read. What a CPU has no use for, it leaves out.
type ISA struct {
	// Step executes the instruction at the machine's PC, as Machine.Step describes.
	Step func(*Machine) Effect
	// Resume recovers the state that earlier instructions have left, where stepping starts at a sampled one.
	Resume func(*Machine)
	// InHelper gives the row of a sampled instruction in a routine that does not return as functions do.
	InHelper func(c *Code, pc uint64, row *dwarfunwind.Row) bool
	// Length returns the size of the instruction that starts code, if that is sure.
	// It is for where instructions differ so much in length that most addresses start none.
	Length func(code []byte, wordSize int) (size uint64, ok bool)

	// CallSizes are the lengths that a call can have, in the order in which to try them.
	CallSizes []uint64
	// BeforeCall prepares a machine for what may be the call that returns to ra.
	BeforeCall func(m *Machine, ra uint64)
	// BeforeStub prepares a machine for a PLT entry, given the address of the GOT.
	BeforeStub func(m *Machine, got uint64)

	// References finds the function starts that code, which lies at base, refers to.
	References func(code []byte, base uint64) map[uint64]Reference
	// FindTransfers, if set, quickly yields all that may be a call or a tail call to a known place, and some that are not.
	FindTransfers func(code []byte, base uint64, yield func(Transfer))

	Trampolines []Trampoline
	// ExitCalls are the ways to make the exit system call, where clone has no tables.
	ExitCalls []string

	// FromPush and GuessMode implement the methods of Code with those names.
	FromPush  func(c *Code, ra uint64) (Frame, bool)
	GuessMode func(c *Code, addr uint64) uint64
}

// A Reference is how code refers to an address.
type Reference uint8

// The references, from the weakest sign of a function's start.
const (
	Unreferenced Reference = iota
	Named                  // as a pointer, which may also be to a label
	Called
)

// FromPush is FromEntry for the call before ra, in code whose functions' bounds are unknown.
func (c *Code) FromPush(ra uint64) (Frame, bool) {
	if c.ISA.FromPush == nil {
		return Frame{}, false
	}
	return c.ISA.FromPush(c, ra)
}

// GuessMode adds the mode bit to an instruction's address if the code around it suggests so.
func (c *Code) GuessMode(addr uint64) uint64 {
	if c.ISA.GuessMode == nil {
		return addr
	}
	return c.ISA.GuessMode(c, addr)
}

// EndsThread reports whether the code makes the exit system call at pc, as clone does once its function returns.
func (c *Code) EndsThread(pc uint64) bool {
	for _, exit := range c.ISA.ExitCalls {
		if bytes.HasPrefix(c.Read(pc&^c.Arch.ABI().ModeBit), []byte(exit)) {
			return true
		}
	}
	return false
}

// VariesInLength reports whether instructions differ so much in length that most addresses start none.
func (c *Code) VariesInLength() bool { return c.ISA.Length != nil }

// StartsInstruction reports whether addr starts an instruction of the code that begins at start, which
// VariesInLength. That is not known if it lies far in, or after something that the decoder may misread.
func (c *Code) StartsInstruction(start, addr uint64) (starts, known bool) {
	const farthest = 4096
	code, want := c.Read(start), addr-start
	if want > farthest || want >= uint64(len(code)) {
		return false, false
	}
	at := uint64(0)
	for at < want {
		size, ok := c.ISA.Length(code[at:], c.Arch.ABI().WordSize)
		if !ok {
			return false, false
		}
		at += size
	}
	return at == want, true
}
