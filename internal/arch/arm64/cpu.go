// Package arm64 describes 64-bit ARM.
package arm64

import (
	"debug/elf"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/cpu"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// CPU is arm64.
var CPU = cpu.CPU{
	Arch: frame.ARM64,
	ABI:  frame.ARM64.ABI(),
	ISA:  insn.ISA{Step: step, CallSizes: []uint64{4}, Trampolines: trampolines, FindTransfers: findTransfers},
	Tables: cpu.Tables{
		StaleTables:       true, // clang 14 describes no epilogue
		StubsBeforeTables: true,
		CallsKeepLR:       true,
	},
	Chains: cpu.Chains{
		FramePointerFlags: "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
		LatePrologues:     true,
		LRBesideChain:     true,
	},
	Relocations: cpu.Relocations{Relative: uint64(elf.R_AARCH64_RELATIVE), Ifunc: uint64(elf.R_AARCH64_IRELATIVE)},
	Go:          cpu.GoFrames{RecordBelowSP: true, InjectedPush: 16},
	Scan:        cpu.Scanning{Align: 16, Spread: 1024, RecordAnywhere: true},

	RegularCode: true,
}
