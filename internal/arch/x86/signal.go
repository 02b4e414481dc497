package x86

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

var amd64Trampolines = []insn.Trampoline{
	{Code: []string{"\x48\xc7\xc0\x0f\x00\x00\x00", "\x0f\x05"}, First: 40, Regs: []uint8{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}},
}

var i386Saved = []uint8{7, 6, 5, 4, 3, 2, 1, 0, frame.NoReg, frame.NoReg, 8}

var i386Trampolines = []insn.Trampoline{
	{Code: []string{"\xb8\x77\x00\x00\x00", "\xcd\x80"}, First: 16, Regs: i386Saved},
	{Code: []string{"\x58\xb8\x77\x00\x00\x00\xcd\x80"}, First: 4 + 16, Regs: i386Saved}, // the same, before its pop
	{Code: []string{"\xb8\xad\x00\x00\x00", "\xcd\x80"}, First: 160 + 16, Regs: i386Saved},
}
