package perfdata

import (
	"math/bits"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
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

// HasUserRegs reports whether user registers were sampled, of whatever architecture. A kernel thread has none.
func (s *Sample) HasUserRegs() bool { return len(s.regs) > 0 }

// UserRegs fills regs with the sampled user registers and returns the task's
// architecture, given the kernel's. It returns UnknownArch if there are none.
func (s *Sample) UserRegs(kernel frame.Arch, regs *frame.Regs) frame.Arch {
	regs.Known = 0
	arch := s.userArch(kernel)
	if arch == frame.UnknownArch {
		return arch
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

// UserCore is a faster UserRegs for the few that most walks need. It also reports whether PC and SP are among them.
func (s *Sample) UserCore(kernel frame.Arch, core *frame.Core) (arch frame.Arch, ok bool) {
	if arch = s.userArch(kernel); arch == frame.UnknownArch {
		*core = frame.Core{}
		return arch, false
	}
	at, wrap := &s.event.coreRegs[arch], arch.ABI().Wrap(1<<64-1)
	get := func(i uint8) uint64 {
		if i == none {
			return 0
		}
		return s.regs.At(int(i)) & wrap
	}
	core.PC, core.SP, core.FP, core.AltFP, core.LR = get(at.pc), get(at.sp), get(at.fp), get(at.altFP), get(at.lr)
	return arch, at.pc != none && at.sp != none
}

func (s *Sample) userArch(kernel frame.Arch) frame.Arch {
	switch {
	case len(s.regs) == 0:
		return frame.UnknownArch
	case s.regsABI&regs32 != 0 && kernel == frame.AMD64:
		return frame.I386
	case s.regsABI&regs32 != 0 && kernel == frame.ARM64:
		return frame.ARM
	}
	return kernel
}

// A coreLayout says which of a sample's registers are those of frame.Core, or has none.
type coreLayout struct{ pc, sp, fp, altFP, lr uint8 }

// coreLayouts returns the layout that a register mask gives on each architecture.
func coreLayouts(mask uint64) (layouts [len(dwarfNumbers)]coreLayout) {
	for arch, numbers := range dwarfNumbers {
		index := func(reg uint8) uint8 {
			for bit, number := range slices.Backward(numbers) {
				if number == reg && reg != none && mask>>bit&1 != 0 {
					return uint8(bits.OnesCount64(mask & (1<<bit - 1)))
				}
			}
			return none
		}
		abi := frame.Arch(arch).ABI()
		layouts[arch] = coreLayout{index(abi.PC), index(abi.SP), index(abi.FP), index(abi.AltFP), index(abi.LR)}
	}
	return layouts
}
