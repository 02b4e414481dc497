package insn

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// ByArch serves callers that do not use arch.Of yet.
var ByArch func(frame.Arch) *ISA

// ARMSignalFrame serves callers that do not use arch.Of yet.
var ARMSignalFrame func(stack *frame.Stack, sp uint64, row *dwarfunwind.Row) bool

func (c *Code) isa() *ISA {
	if c.ISA == nil {
		return ByArch(c.Arch)
	}
	return c.ISA
}
