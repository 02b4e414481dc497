// Package x86 describes x86-64 and i386.
package x86

import (
	"bytes"
	"debug/elf"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/cpu"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// AMD64 is x86-64.
var AMD64 = cpu.CPU{
	Arch: frame.AMD64,
	ABI:  frame.AMD64.ABI(),
	ISA: insn.ISA{
		Step: step, Length: length, CallSizes: callSizes,
		Trampolines:   amd64Trampolines,
		FindTransfers: findTransfers,
		References:    references,
		ExitCalls:     []string{"\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"}, // musl's "mov %eax, %edi; xor %eax, %eax; mov $60, %al; syscall"
	},
	Tables:      cpu.Tables{RealignsStack: true, RedZoneCFA: true},
	Chains:      chains,
	Relocations: cpu.Relocations{Relative: uint64(elf.R_X86_64_RELATIVE), Ifunc: uint64(elf.R_X86_64_IRELATIVE)},
	Go:          cpu.GoFrames{SavesFP: true},
	Scan:        cpu.Scanning{Align: 8},

	JITFramesReadable: true,
}

// I386 is 32-bit x86.
var I386 = cpu.CPU{
	Arch: frame.I386,
	ABI:  frame.I386.ABI(),
	ISA: insn.ISA{
		Step: step, Length: length, CallSizes: callSizes,
		Trampolines:   i386Trampolines,
		BeforeStub:    pointAtGOT,
		FindTransfers: findTransfers,
		References:    references,
		ExitCalls:     []string{"\x89\xc3\x31\xc0\x40\xcd\x80"}, // musl's "mov %eax, %ebx; xor %eax, %eax; inc %eax; int $0x80"
	},
	Tables:      cpu.Tables{RealignsStack: true},
	Chains:      chains,
	Relocations: cpu.Relocations{Relative: uint64(elf.R_386_RELATIVE), Ifunc: uint64(elf.R_386_IRELATIVE)},
	Scan:        cpu.Scanning{Align: 4},

	PushesArguments: true,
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

// callSizes has the commonest first.
var callSizes = []uint64{5, 6, 2, 3, 4, 7, 8}

// pointAtGOT sets ebx as the caller of a position-independent stub must.
func pointAtGOT(m *insn.Machine, got uint64) {
	const ebx = 3
	m.Regs[ebx] = insn.Number(int64(got))
}
