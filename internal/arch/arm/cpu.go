// Package arm describes 32-bit ARM, with its ARM and Thumb instruction sets.
package arm

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/cpu"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// CPU is 32-bit ARM.
var CPU = cpu.CPU{
	Arch: frame.ARM,
	ABI:  frame.ARM.ABI(),
	ISA:  insn.ISA{},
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
	Go:   cpu.GoFrames{InjectedPush: 4},
	Scan: cpu.Scanning{Align: 4, Spread: 64},

	RegularCode: true,
	SignalPage:  "[sigpage]",
	SignalFrame: insn.ARMSignalFrame,
}
