// Package arm describes 32-bit ARM, with its ARM and Thumb instruction sets.
package arm

import (
	"debug/elf"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/cpu"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// CPU is 32-bit ARM.
var CPU = cpu.CPU{
	Arch: frame.ARM,
	ABI:  frame.ARM.ABI(),
	ISA: insn.ISA{
		Step:        step,
		Resume:      resume,
		CallSizes:   []uint64{4, 2},
		BeforeCall:  beforeCall,
		Trampolines: trampolines,
		// "mov r7, #1; svc 0" in ARM, Thumb and Thumb-2
		ExitCalls: []string{"\x01\x70\xa0\xe3\x00\x00\x00\xef", "\x01\x27\x00\xdf", "\x4f\xf0\x01\x07\x00\xdf"},
		FromPush:  fromPush,
		GuessMode: guessMode,
	},
	Tables: cpu.Tables{
		HasEHABI:          true,
		LibcLacksTables:   true,
		StaleTables:       true, // EHABI describes no prologue or epilogue
		StubsBeforeTables: true, // an EHABI entry runs on over whatever follows
		CallsKeepLR:       true,
	},
	Chains: cpu.Chains{
		FramePointerFlags:      "-fno-omit-frame-pointer -marm -mapcs-frame",
		MixedLayouts:           true,
		KernelChainEndsAtEntry: true,
	},
	Relocations: cpu.Relocations{Relative: uint64(elf.R_ARM_RELATIVE), Ifunc: uint64(elf.R_ARM_IRELATIVE)},
	Go:          cpu.GoFrames{InjectedPush: 4},
	Scan:        cpu.Scanning{Align: 4, Spread: 64},

	RegularCode: true,
	SignalPage:  "[sigpage]",
	SignalFrame: signalFrame,
}
