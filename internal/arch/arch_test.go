package arch_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
)

func TestEveryCPUHasItsRows(t *testing.T) {
	for a := frame.UnknownArch + 1; a < frame.NumArchs; a++ {
		c := arch.Of(a)
		if c == nil || c.Arch != a || c.ABI != a.ABI() || frame.ArchOfELF(c.ABI.Machine) != a {
			t.Fatalf("the tables disagree on %v", a)
		}
		if c.ISA.Step == nil || len(c.ISA.Trampolines) == 0 || len(fpwalk.Layouts(a)) == 0 || c.Scan.Align == 0 {
			t.Errorf("%v lacks a decoder, a signal frame, a frame record or an alignment", a)
		}
	}
}
