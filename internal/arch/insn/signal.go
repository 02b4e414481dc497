package insn

import (
	"bytes"
	"cmp"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// A Trampoline is the code that a signal handler returns to, and the kernel's frame under it.
type Trampoline struct {
	Code  []string // its instructions
	First int32    // where the saved registers start, from SP
	Regs  []uint8  // their DWARF numbers, in order; nil for 0 to the PC
}

// Sigreturn gives the row of a signal trampoline, if pc, without the mode bit, is in one or
// just past its end. A sample has the latter until the kernel has restored the registers.
func (c *Code) Sigreturn(pc uint64, row *dwarfunwind.Row) (past, ok bool) {
	for _, t := range c.ISA.Trampolines {
		for i, start := 0, pc; i <= len(t.Code); i++ {
			if t.matches(c.Read(start)) {
				t.Row(c.Arch.ABI(), row)
				return i == len(t.Code), true
			}
			start -= uint64(len(t.Code[min(i, len(t.Code)-1)]))
		}
	}
	return false, false
}

func (t *Trampoline) matches(code []byte) bool {
	for _, instruction := range t.Code {
		var ok bool
		if code, ok = bytes.CutPrefix(code, []byte(instruction)); !ok {
			return false
		}
	}
	return true
}

// Row gives the row of the frame under the trampoline.
func (t *Trampoline) Row(abi *frame.ABI, row *dwarfunwind.Row) {
	*row = dwarfunwind.Row{RA: abi.PC, Signal: true}
	for i := range cmp.Or(len(t.Regs), int(abi.PC)+1) {
		reg := uint8(i)
		if t.Regs != nil {
			reg = t.Regs[i]
		}
		row.Set(reg, dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: abi.SP, Offset: t.First + int32(i*abi.WordSize)})
	}
	row.CFA = row.Reg(abi.SP)
}
