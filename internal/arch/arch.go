// Package arch lists the CPUs that can be unwound. Each has a folder with its decoder, its
// signal frames and the conventions of its compilers. Other code asks a CPU for a trait, never for its name.
package arch

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/arm"
	"github.com/perfunwind/perfunwind/internal/arch/arm64"
	"github.com/perfunwind/perfunwind/internal/arch/cpu"
	"github.com/perfunwind/perfunwind/internal/arch/riscv64"
	"github.com/perfunwind/perfunwind/internal/arch/x86"
)

// CPU is all that differs between architectures.
type CPU = cpu.CPU

var cpus = [frame.NumArchs]*CPU{
	frame.UnknownArch: &cpu.Unknown,
	frame.AMD64:       &x86.AMD64,
	frame.I386:        &x86.I386,
	frame.ARM64:       &arm64.CPU,
	frame.ARM:         &arm.CPU,
	frame.RISCV64:     &riscv64.CPU,
}

// Of describes an architecture. The result is shared: do not change it.
func Of(arch frame.Arch) *CPU { return cpus[arch] }
