package arch

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

func init() {
	insn.ByArch = func(a frame.Arch) *insn.ISA { return &Of(a).ISA }
	insn.ARMSignalFrame = Of(frame.ARM).SignalFrame
}
