package perfdata

import (
	"math/bits"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/cursor"
)

// Bits of a register set's ABI word.
const (
	regs32   = 1
	regsSIMD = 4
)

func readRegs(c *cursor.Cursor, mask uint64) (abi uint64, regs Words) {
	if abi = c.U64(); abi == 0 {
		return 0, nil
	}
	regs = c.Bytes(8 * uint64(bits.OnesCount64(mask)))
	if abi&regsSIMD != 0 {
		vectors := uint64(uint32(c.U64())) * uint64(uint16(c.U64()))
		predicates := uint64(uint32(c.U64())) * uint64(uint16(c.U64()))
		c.Array(vectors+predicates, 8)
	}
	return abi, regs
}

const none = frame.NoReg

// dwarfNumbers turns a bit of perf's register mask into a DWARF number.
var dwarfNumbers = [...][]uint8{
	frame.AMD64: {0, 3, 2, 1, 4, 5, 6, 7, 16, none, none, none, none, none, none, none, 8, 9, 10, 11, 12, 13, 14, 15},
	frame.I386:  {0, 3, 1, 2, 6, 7, 5, 4, 8},
	frame.ARM64: {
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
		17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
	},
	// Under an arm64 kernel, slots 30 to 32 repeat lr, sp and pc.
	frame.ARM: {
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, none,
		none, none, none, none, none, none, none, none, none, none, none, none, none, 14, 13, 15,
	},
}

// archOfMask recognises the register masks that "--call-graph dwarf" asks for.
// The two 32-bit architectures share one, so it cannot tell those.
func archOfMask(mask uint64) frame.Arch {
	const arm64VG = 1 << 46
	switch {
	case mask == 0xff0fff:
		return frame.AMD64
	case mask&^arm64VG == 1<<33-1, mask == 1<<30:
		return frame.ARM64
	}
	return frame.UnknownArch
}

// UserRegs fills regs with the sampled user registers and returns the task's
// architecture, given the kernel's. It returns UnknownArch if there are none.
func (s *Sample) UserRegs(kernel frame.Arch, regs *frame.Regs) frame.Arch {
	regs.Known = 0
	arch := kernel
	switch {
	case len(s.regs) == 0:
		return frame.UnknownArch
	case s.regsABI&regs32 != 0 && kernel == frame.AMD64:
		arch = frame.I386
	case s.regsABI&regs32 != 0 && kernel == frame.ARM64:
		arch = frame.ARM
	}
	numbers, wrap := dwarfNumbers[arch], arch.ABI().Wrap(1<<64-1)
	mask := s.event.userRegs & (1<<len(numbers) - 1)
	for i := 0; mask != 0; i, mask = i+1, mask&(mask-1) {
		regs.Set(numbers[bits.TrailingZeros64(mask)], s.regs.At(i)&wrap)
	}
	// An NMI inside the kernel cannot see these, and the kernel writes all ones.
	const rbx, r12to15 = 1 << 3, 0xf << 12
	if v := &regs.Value; arch == frame.AMD64 && v[3]&v[12]&v[13]&v[14]&v[15] == 1<<64-1 {
		regs.Known &^= rbx | r12to15
	}
	return arch
}
