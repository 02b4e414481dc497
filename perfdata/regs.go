package perfdata

import (
	"cmp"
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

// HasUserRegs reports whether user registers were sampled, of whatever architecture. A kernel thread has none.
func (s *Sample) HasUserRegs() bool { return len(s.regs) > 0 }

// UserRegs fills regs with the sampled user registers and returns the task's
// architecture, given the kernel's. It returns UnknownArch if there are none.
func (s *Sample) UserRegs(kernel frame.Arch, regs *frame.Regs) frame.Arch {
	regs.Known, regs.VG = 0, 0
	arch := s.userArch(kernel)
	if arch == frame.UnknownArch {
		return arch
	}
	cpu := &cpus[arch]
	numbers, wrap := cpu.dwarfNumbers, arch.ABI().Wrap(1<<64-1)
	mask := s.event.userRegs & (1<<len(numbers) - 1)
	for i := 0; mask != 0; i, mask = i+1, mask&(mask-1) {
		regs.Set(numbers[bits.TrailingZeros64(mask)], s.regs.At(i)&wrap)
	}
	if s.event.userRegs&cpu.vg != 0 {
		regs.VG = s.regs.At(bits.OnesCount64(s.event.userRegs & (cpu.vg - 1)))
	}
	if allOnes(regs, cpu.hiddenInNMI) {
		regs.Known &^= cpu.hiddenInNMI
	}
	return arch
}

// allOnes reports whether each register in a set has every bit set.
func allOnes(regs *frame.Regs, set uint64) bool {
	for ; set != 0; set &= set - 1 {
		if regs.Value[bits.TrailingZeros64(set)] != 1<<64-1 {
			return false
		}
	}
	return true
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
	case s.regsABI&regs32 != 0:
		return cmp.Or(kernel.ABI().Compat, kernel)
	}
	return kernel
}

// A coreLayout says which of a sample's registers are those of frame.Core, or has none.
type coreLayout struct{ pc, sp, fp, altFP, lr uint8 }

// coreLayouts returns the layout that a register mask gives on each architecture.
func coreLayouts(mask uint64) (layouts [frame.NumArchs]coreLayout) {
	for arch := range frame.NumArchs {
		index := func(reg uint8) uint8 {
			for bit, number := range slices.Backward(cpus[arch].dwarfNumbers) {
				if number == reg && reg != none && mask>>bit&1 != 0 {
					return uint8(bits.OnesCount64(mask & (1<<bit - 1)))
				}
			}
			return none
		}
		abi := arch.ABI()
		layouts[arch] = coreLayout{index(abi.PC), index(abi.SP), index(abi.FP), index(abi.AltFP), index(abi.LR)}
	}
	return layouts
}
