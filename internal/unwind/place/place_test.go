package place_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
)

func TestReturnSiteIsInItsCall(t *testing.T) {
	p := unwindtest.New(t)
	at, end := p.Table.At(p.Return("in_inner").ID).Place()
	if end != frame.Continue {
		t.Fatal(end)
	}
	const callSize = 5
	entry, _, ok := at.FunctionEntry()
	if at.Kind != place.Return || at.PC != p.Labels["in_inner"] || at.Instruction() != at.PC-callSize || !ok || entry != p.Labels["inner"] {
		t.Errorf("PC %#x, call at %#x, entry %#x (%v); labels %x", at.PC, at.Instruction(), entry, ok, p.Labels)
	}
}
