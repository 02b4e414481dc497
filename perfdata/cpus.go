package perfdata

import (
	"path"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
)

// A cpu is how perf records an architecture.
type cpu struct {
	// machines are patterns for what "uname -m" prints. The first is the usual name.
	machines []string
	// dwarfNumbers turns a bit of the register mask into a DWARF number.
	dwarfNumbers []uint8
	// masks are the register masks that perf asks for on this architecture and no other.
	masks []uint64
	// hiddenInNMI are the registers that an NMI inside the kernel cannot see. The kernel writes all ones.
	hiddenInNMI uint64
	// vg is the bit of the register mask for the vector length, if there is one.
	vg uint64
}

var cpus = [frame.NumArchs]cpu{
	frame.AMD64: {
		machines:     []string{"x86_64"},
		dwarfNumbers: []uint8{0, 3, 2, 1, 4, 5, 6, 7, 16, none, none, none, none, none, none, none, 8, 9, 10, 11, 12, 13, 14, 15},
		masks:        []uint64{0xff0fff},
		hiddenInNMI:  1<<3 | 0xf<<12, // rbx, r12 to r15
	},
	frame.I386: {
		machines:     []string{"i686", "i?86"},
		dwarfNumbers: []uint8{0, 3, 1, 2, 6, 7, 5, 4, 8},
	},
	frame.ARM64: {
		machines: []string{"aarch64", "arm64", "armv8l"},
		dwarfNumbers: []uint8{
			0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
			17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
		},
		masks: []uint64{1<<33 - 1, 1<<46 | (1<<33 - 1), 1 << 30},
		vg:    1 << 46,
	},
	frame.ARM: {
		machines: []string{"arm", "arm*"},
		// Under an arm64 kernel, slots 30 to 32 repeat lr, sp and pc.
		dwarfNumbers: []uint8{
			0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, none,
			none, none, none, none, none, none, none, none, none, none, none, none, none, 14, 13, 15,
		},
	},
	frame.RISCV64: {
		machines: []string{"riscv64"},
		dwarfNumbers: []uint8{
			32, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
			16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
		},
	},
}

// archOfMachine returns the first architecture that goes by a name.
func archOfMachine(machine string) frame.Arch {
	for arch := range frame.NumArchs {
		for _, pattern := range cpus[arch].machines {
			if ok, _ := path.Match(pattern, machine); ok {
				return arch
			}
		}
	}
	return frame.UnknownArch
}

func machineName(arch frame.Arch) string {
	if arch == frame.UnknownArch {
		return ""
	}
	return cpus[arch].machines[0]
}

// archOfMask recognises an architecture by the registers that were sampled.
func archOfMask(mask uint64) frame.Arch {
	for arch := range frame.NumArchs {
		if slices.Contains(cpus[arch].masks, mask) {
			return arch
		}
	}
	return frame.UnknownArch
}
