package insn

import (
	"bytes"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// A trampoline is the code that a signal handler returns to, and the kernel's frame under it.
type trampoline struct {
	code  []string // its instructions
	first int32    // where the saved registers start, from SP
	regs  []uint8  // their DWARF numbers, in order; nil for 0 to the PC
}

var i386Saved = []uint8{7, 6, 5, 4, 3, 2, 1, 0, frame.NoReg, frame.NoReg, 8}

var trampolines = [...][]trampoline{
	frame.AMD64: {
		{[]string{"\x48\xc7\xc0\x0f\x00\x00\x00", "\x0f\x05"}, 40, []uint8{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}},
	},
	frame.I386: {
		{[]string{"\xb8\x77\x00\x00\x00", "\xcd\x80"}, 16, i386Saved},
		{[]string{"\x58\xb8\x77\x00\x00\x00\xcd\x80"}, 4 + 16, i386Saved}, // the same, before its pop
		{[]string{"\xb8\xad\x00\x00\x00", "\xcd\x80"}, 160 + 16, i386Saved},
	},
	frame.ARM64: {
		{[]string{"\x68\x11\x80\xd2", "\x01\x00\x00\xd4"}, 312, nil},
	},
	frame.ARM: { // sigreturn and rt_sigreturn, in ARM, Thumb and Thumb-2
		{[]string{"\x77\x70\xa0\xe3", "\x00\x00\x00\xef"}, 32, nil},
		{[]string{"\xad\x70\xa0\xe3", "\x00\x00\x00\xef"}, 160, nil},
		{[]string{"\x77\x27", "\x00\xdf"}, 32, nil},
		{[]string{"\xad\x27", "\x00\xdf"}, 160, nil},
		{[]string{"\x4f\xf0\x77\x07", "\x00\xdf"}, 32, nil},
		{[]string{"\x4f\xf0\xad\x07", "\x00\xdf"}, 160, nil},
	},
}

// Sigreturn gives the row of a signal trampoline, if pc, without the Thumb bit, is in one or
// just past its end. A sample has the latter until the kernel has restored the registers.
func (c *Code) Sigreturn(pc uint64, row *dwarfunwind.Row) (past, ok bool) {
	for _, t := range trampolines[c.Arch] {
		for i, start := 0, pc; i <= len(t.code); i++ {
			if t.matches(c.Read(start)) {
				t.row(c.Arch.ABI(), row)
				return i == len(t.code), true
			}
			start -= uint64(len(t.code[min(i, len(t.code)-1)]))
		}
	}
	return false, false
}

// ARMSignalFrame gives the row of the 32-bit ARM signal frame at sp, where the
// trampoline's code cannot be read. The kernel's marks tell the two kinds apart.
func ARMSignalFrame(stack *frame.Stack, sp uint64, row *dwarfunwind.Row) bool {
	const plainMark, maxSignal, infoSize = 0x5ac3c35a, 64, 128
	first, _ := stack.Word(sp) // the context's flags, or the signal's number
	flags, ok := stack.Word(sp + infoSize)
	switch plain, withInfo := &trampolines[frame.ARM][0], &trampolines[frame.ARM][1]; {
	case first == plainMark:
		plain.row(frame.ARM.ABI(), row)
	case first-1 < maxSignal && ok && flags == 0:
		withInfo.row(frame.ARM.ABI(), row)
	default:
		return false
	}
	return true
}

func (t *trampoline) matches(code []byte) bool {
	for _, instruction := range t.code {
		var ok bool
		if code, ok = bytes.CutPrefix(code, []byte(instruction)); !ok {
			return false
		}
	}
	return true
}

func (t *trampoline) row(abi *frame.ABI, row *dwarfunwind.Row) {
	*row = dwarfunwind.Row{RA: abi.PC, Signal: true}
	for i := range max(len(t.regs), int(abi.PC)+1) {
		reg := uint8(i)
		if t.regs != nil {
			reg = t.regs[i]
		}
		row.Set(reg, dwarfunwind.Loc{How: dwarfunwind.AtReg, Reg: abi.SP, Offset: t.first + int32(i*abi.WordSize)})
	}
	row.CFA = row.Reg(abi.SP)
}
