package scan_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/scan"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

func TestPassesOverStaleReturnAddress(t *testing.T) {
	p := unwindtest.New(t)
	s := p.Sample("in_bare", unwindtest.StackBase+16, p.Labels["in_inner"], p.Labels["in_outer_bare"], 0, p.Labels["in_start"])
	scanner := scan.New(p.Table, p.Locator, sites.NewRows(p.Table), reach.NewChecker(p.Table, new(reach.Graph)), shape.New(p.Table, s.CPU))
	undescribed := &dwarfunwind.Entry{ID: p.Exact("in_bare").ID, Rule: dwarfunwind.Stop(frame.NoBinary)}
	guess, ok := scanner.Caller(s, undescribed, s.Core)
	if !ok || guess.Core.PC != p.Labels["in_outer_bare"] || guess.Core.SP != unwindtest.StackBase+16 {
		t.Errorf("guessed %+v (%v), want the second word", guess, ok)
	}
}
