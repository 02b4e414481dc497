package riscv64

import "github.com/perfunwind/perfunwind/internal/arch/insn"

// The kernel's frame is a siginfo and then a ucontext, whose registers are the PC and x1 to x31.
const siginfoSize, contextHeaderSize = 128, 176

var trampolines = []insn.Trampoline{{
	Code:  []string{"\x93\x08\xb0\x08", "\x73\x00\x00\x00"}, // li a7, 139 (rt_sigreturn); ecall
	First: siginfoSize + contextHeaderSize,
	Regs: []uint8{
		regPC, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
		16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
	},
}}
