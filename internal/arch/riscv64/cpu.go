// Package riscv64 describes 64-bit RISC-V.
package riscv64

import (
	"debug/elf"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/cpu"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// irelative is R_RISCV_IRELATIVE, which debug/elf lacks.
const irelative = 58

// CPU is riscv64.
var CPU = cpu.CPU{
	Arch: frame.RISCV64,
	ABI:  frame.RISCV64.ABI(),
	ISA: insn.ISA{
		Step:        step,
		Resume:      resume,
		InHelper:    inSave,
		CallSizes:   []uint64{4, 2},
		Trampolines: trampolines,
	},
	Tables: cpu.Tables{
		StaleTables:       true, // clang 14 describes no epilogue
		StubsBeforeTables: true, // the vDSO's table for its trampoline has no rules
	},
	Chains: cpu.Chains{
		FramePointerFlags: "-fno-omit-frame-pointer",
		LatePrologues:     true,
		LRInChain:         true,
	},
	Relocations: cpu.Relocations{Relative: uint64(elf.R_RISCV_RELATIVE), Ifunc: irelative},
	Go:          cpu.GoFrames{InjectedPush: 8},
	Scan:        cpu.Scanning{Align: 16, Spread: 64},

	RegularCode: true,
}
