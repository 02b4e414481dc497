package arm64

import "github.com/perfunwind/perfunwind/internal/arch/insn"

var trampolines = []insn.Trampoline{
	{Code: []string{"\x68\x11\x80\xd2", "\x01\x00\x00\xd4"}, First: 312},
}
