// Package frame holds the words that the unwinders share: architecture,
// registers, stack copy, and why a walk ended.
package frame

import "debug/elf"

// Arch is the instruction set of a sampled task. It is independent of the host's.
type Arch uint8

// The architectures that can be unwound.
const (
	UnknownArch Arch = iota
	AMD64
	I386
	ARM64
	ARM
	RISCV64
	NumArchs
)

// NoReg stands for a register that an architecture does not have.
const NoReg = 0xff

// ABI is what unwinding needs to know of an architecture. Registers have their DWARF numbers.
type ABI struct {
	Name     string
	WordSize int
	SP, FP   uint8
	AltFP    uint8 // a second frame pointer: Thumb code uses r7
	LR       uint8 // where a call leaves its return address, if not on the stack
	PC       uint8 // the DWARF column of the program counter
	// Preserved has a bit for each register that survives a call.
	Preserved uint64
	RegNames  []string

	Machine elf.Machine
	// Compat is the architecture of a 64-bit kernel's 32-bit tasks, if it runs any.
	Compat Arch
	// ModeBit is the bit of a code address that selects an instruction set, as for Thumb, or 0.
	ModeBit uint64
	// SignsReturns says that return addresses may carry a signature in their high bits.
	SignsReturns bool
}

var abis = [NumArchs]ABI{
	UnknownArch: {Name: "unknown", WordSize: 8, AltFP: NoReg, LR: NoReg},
	AMD64: {
		Name: "x86-64", WordSize: 8, SP: 7, FP: 6, AltFP: NoReg, LR: NoReg, PC: 16,
		Machine: elf.EM_X86_64, Compat: I386,
		Preserved: 1<<3 | 1<<6 | 1<<7 | 0xf<<12,
		RegNames: []string{
			"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
			"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip",
		},
	},
	I386: {
		Name: "i386", WordSize: 4, SP: 4, FP: 5, AltFP: NoReg, LR: NoReg, PC: 8,
		Machine:   elf.EM_386,
		Preserved: 0x1f << 3,
		RegNames:  []string{"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip"},
	},
	ARM64: {
		Name: "arm64", WordSize: 8, SP: 31, FP: 29, AltFP: NoReg, LR: 30, PC: 32,
		Machine: elf.EM_AARCH64, Compat: ARM, SignsReturns: true,
		Preserved: 0x7ff<<19 | 1<<31,
		RegNames: []string{
			"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
			"x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp", "pc",
		},
	},
	ARM: {
		Name: "arm", WordSize: 4, SP: 13, FP: 11, AltFP: 7, LR: 14, PC: 15,
		Machine: elf.EM_ARM, ModeBit: 1,
		Preserved: 0xff<<4 | 1<<13,
		RegNames: []string{
			"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "sp", "lr", "pc",
		},
	},
	RISCV64: {
		Name: "riscv64", WordSize: 8, SP: 2, FP: 8, AltFP: NoReg, LR: 1, PC: 32,
		Machine:   elf.EM_RISCV,
		Preserved: 1<<2 | 3<<8 | 0x3ff<<18,
		RegNames: []string{
			"zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6",
			"a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6", "pc",
		},
	},
}

// ArchOfELF returns the architecture of an ELF file's machine, or UnknownArch.
func ArchOfELF(machine elf.Machine) Arch {
	for arch := range NumArchs {
		if abis[arch].Machine == machine {
			return arch
		}
	}
	return UnknownArch
}

// ABI describes the architecture. The result is shared: do not change it.
func (a Arch) ABI() *ABI { return &abis[a] }

// String returns the architecture's usual name.
func (a Arch) String() string { return abis[a].Name }

// Wrap cuts a value to the architecture's word size.
func (a *ABI) Wrap(v uint64) uint64 {
	if a.WordSize == 4 {
		return uint64(uint32(v))
	}
	return v
}

// HasLinkRegister reports whether a call leaves its return address in a register, not on the stack.
func (a *ABI) HasLinkRegister() bool { return a.LR != NoReg }

// CallOffset is what to subtract from a return address for an address inside its call. It keeps the mode bit.
func (a *ABI) CallOffset() uint64 { return 1 + a.ModeBit }
