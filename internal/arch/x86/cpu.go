// Package x86 describes x86-64 and i386.
package x86

import (
	"bytes"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/cpu"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// AMD64 is x86-64.
var AMD64 = cpu.CPU{
	Arch:   frame.AMD64,
	ABI:    frame.AMD64.ABI(),
	ISA:    insn.ISA{},
	Tables: cpu.Tables{RealignsStack: true, RedZoneCFA: true},
	Chains: chains,
	Go:     cpu.GoFrames{SavesFP: true},
	Scan:   cpu.Scanning{Align: 8},

	JITFramesReadable: true,
}

// I386 is 32-bit x86.
var I386 = cpu.CPU{
	Arch:   frame.I386,
	ABI:    frame.I386.ABI(),
	ISA:    insn.ISA{},
	Tables: cpu.Tables{RealignsStack: true},
	Chains: chains,
	Scan:   cpu.Scanning{Align: 4},
}

var chains = cpu.Chains{
	FramePointerFlags: "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
	CFAFollowsFP:      true,
	SetsFramePointer:  setsFramePointer,
}

// setsFramePointer looks for "push %rbp; mov %rsp, %rbp", in 64 or in 32 bits, perhaps after an endbr.
func setsFramePointer(code []byte) bool {
	start := code[:min(len(code), 8)]
	return bytes.Contains(start, []byte("\x55\x48\x89\xe5")) || bytes.Contains(start, []byte("\x55\x89\xe5"))
}
