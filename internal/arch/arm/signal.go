package arm

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

var trampolines = []insn.Trampoline{ // sigreturn and rt_sigreturn, in ARM, Thumb and Thumb-2
	{Code: []string{"\x77\x70\xa0\xe3", "\x00\x00\x00\xef"}, First: 32},
	{Code: []string{"\xad\x70\xa0\xe3", "\x00\x00\x00\xef"}, First: 160},
	{Code: []string{"\x77\x27", "\x00\xdf"}, First: 32},
	{Code: []string{"\xad\x27", "\x00\xdf"}, First: 160},
	{Code: []string{"\x4f\xf0\x77\x07", "\x00\xdf"}, First: 32},
	{Code: []string{"\x4f\xf0\xad\x07", "\x00\xdf"}, First: 160},
}

// signalFrame gives the row of the signal frame at sp, where the
// trampoline's code cannot be read. The kernel's marks tell the two kinds apart.
func signalFrame(stack *frame.Stack, sp uint64, row *dwarfunwind.Row) bool {
	const plainMark, maxSignal, infoSize = 0x5ac3c35a, 64, 128
	first, _ := stack.Word(sp) // the context's flags, or the signal's number
	flags, ok := stack.Word(sp + infoSize)
	switch plain, withInfo := &trampolines[0], &trampolines[1]; {
	case first == plainMark:
		plain.Row(frame.ARM.ABI(), row)
	case first-1 < maxSignal && ok && flags == 0:
		withInfo.Row(frame.ARM.ABI(), row)
	default:
		return false
	}
	return true
}
