// Package cpu names the ways in which CPUs, their kernels and their compilers differ.
package cpu

import (
	"sync"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// A CPU is an architecture's decoder and traits. Its registers are in frame.ABI.
type CPU struct {
	Arch frame.Arch
	ABI  *frame.ABI
	ISA  insn.ISA

	Tables
	Chains
	Relocations Relocations
	Go          GoFrames
	Scan        Scanning

	// RegularCode says that SP moves only in prologues and epilogues, and not to pass arguments.
	RegularCode bool
	// PushesArguments says that SP commonly differs from one call in a function to the next.
	PushesArguments bool
	// JITFramesReadable says that generated code can be stepped through
	// as far as a call, and that the frame of HotSpot's interpreter is known.
	JITFramesReadable bool

	// SignalPage names the mapping, without a file, where the kernel keeps signal trampolines, if there is one.
	SignalPage string
	// SignalFrame gives the row of the signal frame at sp, for a trampoline in SignalPage.
	SignalFrame func(stack *frame.Stack, sp uint64, row *dwarfunwind.Row) bool
}

// Tables says where unwind tables are found, and where they mislead.
type Tables struct {
	// HasEHABI says that binaries may have .ARM.exidx.
	HasEHABI bool
	// LibcLacksTables says that libc keeps its CFI in its debug file.
	LibcLacksTables bool
	// StaleTables says that a row may be wrong in a prologue or an epilogue.
	StaleTables bool
	// StubsBeforeTables says that a table may cover a signal trampoline or a PLT stub without describing it.
	StubsBeforeTables bool
	// CallsKeepLR says that a row may have the return address in the link
	// register during a call, as for a call of an outlined piece of the function.
	CallsKeepLR bool
	// RealignsStack says that GCC keeps the CFA of a realigned frame in a scratch
	// register, with rows that are off by an instruction or two.
	RealignsStack bool
	// RedZoneCFA says that a row may read the CFA from below SP, as in OpenSSL's assembly.
	RedZoneCFA bool
}

// Chains says how frame records are built, and how the kernel follows them.
type Chains struct {
	// FramePointerFlags make a C compiler build the records that the kernel follows.
	FramePointerFlags string
	// CFAFollowsFP says that a row shows whether there is a record: the CFA is
	// then based on the frame pointer, which is saved next to the return address.
	CFAFollowsFP bool
	// SetsFramePointer reports whether assembly starts by building a record. It goes with CFAFollowsFP.
	SetsFramePointer func(code []byte) bool
	// LatePrologues says that a function may make a call before it builds its record.
	LatePrologues bool
	// MixedLayouts says that each compiler has its own record, and that the kernel follows only the first of fpwalk.Layouts.
	MixedLayouts bool
	// LRBesideChain says that perf samples the link register with a chain, for the caller of a leaf.
	LRBesideChain bool
	// LRInChain says that the kernel puts the link register in a chain, in place of the first record's return address.
	LRInChain bool
	// KernelChainEndsAtEntry says that the last address of a kernel chain is a function's start, not a return address.
	KernelChainEndsAtEntry bool
}

// Relocations has the numbers of the dynamic relocations that name no symbol.
type Relocations struct {
	Relative uint64 // an address in the same binary
	Ifunc    uint64 // what a resolver in the same binary returns
}

// GoFrames says how Go's compiler lays out a frame.
type GoFrames struct {
	// SavesFP says that a frame starts with a one-byte push of the frame pointer.
	SavesFP bool
	// RecordBelowSP says that the frame record lies just below the frame.
	RecordBelowSP bool
	// InjectedPush is the stack that a signal handler takes for the link register when it injects a call.
	InjectedPush int32
}

// Scanning says where a caller's SP can be, given the slot that holds its return address.
type Scanning struct {
	Align  uint64 // of SP at a call
	Spread uint64 // how far above the slot
	// RecordAnywhere says that the slot is part of a frame record, which can lie anywhere in the frame.
	RecordAnywhere bool
}

// Unknown stands for a CPU that cannot be unwound.
var Unknown = CPU{ABI: frame.UnknownArch.ABI(), Scan: Scanning{Align: 8}}

// Code returns a binary's instructions. read gives the bytes from an address on, or nil.
// isStub, which may be nil, reports whether an address is in the PLT.
func (c *CPU) Code(read func(addr uint64) []byte, isStub func(addr uint64) bool) insn.Code {
	return insn.Code{Arch: c.Arch, ISA: &c.ISA, Read: read, IsStub: isStub, Memo: new(sync.Map)}
}
