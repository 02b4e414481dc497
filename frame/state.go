package frame

import "encoding/binary"

// NumRegs is the number of DWARF columns that matter for unwinding.
const NumRegs = 33

// Regs is a frame's registers by DWARF number, the program counter among them.
type Regs struct {
	Known uint64 // a bit for each register whose value is known
	Value [NumRegs]uint64
	// VG is the length of arm64's SVE vectors in 8-byte units, or 0. All frames of a stack share it.
	VG uint64
}

// vgNumber is the DWARF number of VG, from which compilers compute the size of a frame that holds vectors.
const vgNumber = 46

// Get returns a register and whether it is known.
func (r *Regs) Get(reg uint8) (uint64, bool) {
	if reg == vgNumber {
		return r.VG, r.VG != 0
	}
	if reg >= NumRegs || r.Known>>reg&1 == 0 {
		return 0, false
	}
	return r.Value[reg], true
}

// Set gives a register a value. It ignores NoReg.
func (r *Regs) Set(reg uint8, v uint64) {
	if reg < NumRegs {
		r.Value[reg] = v
		r.Known |= 1 << reg
	}
}

// Core returns the registers that nearly every step needs.
func (r *Regs) Core(abi *ABI) (c Core) {
	c.PC, _ = r.Get(abi.PC)
	c.SP, _ = r.Get(abi.SP)
	c.FP, _ = r.Get(abi.FP)
	c.AltFP, _ = r.Get(abi.AltFP)
	c.LR, _ = r.Get(abi.LR)
	return c
}

// Core is the few registers that a fast step reads and writes. Zero means unknown.
type Core struct {
	PC, SP, FP, AltFP, LR uint64
}

// A Stack is the copy of a thread's stack that came with a sample.
type Stack struct {
	Base     uint64 // the address of Data[0]: the sampled stack pointer
	Data     []byte
	WordSize int
	// Full says that the copy is as long as was asked for, so that more stack may lie beyond it.
	Full bool
}

// Word reads the word at an address.
func (s *Stack) Word(addr uint64) (uint64, bool) {
	at, n := addr-s.Base, uint64(len(s.Data))
	if at >= n || n-at < uint64(s.WordSize) {
		return 0, false
	}
	if s.WordSize == 4 {
		return uint64(binary.LittleEndian.Uint32(s.Data[at:])), true
	}
	return binary.LittleEndian.Uint64(s.Data[at:]), true
}

// farthest is how far above its stack pointer a thread's frames can plausibly
// lie: several times the usual stack size limit.
const farthest = 64 << 20

// Miss says why the copy does not hold the word at an address.
func (s *Stack) Miss(addr uint64) End {
	switch {
	case addr-s.Base > farthest:
		return Corrupt
	case s.Full:
		return CopyFull
	default:
		return CopyShort
	}
}
