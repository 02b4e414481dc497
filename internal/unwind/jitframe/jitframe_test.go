package jitframe_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/jitframe"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
)

// Only a call through a pointer can have entered generated code.
func TestBetween(t *testing.T) {
	p := unwindtest.New(t)
	graph := new(reach.Graph)
	callers := jitframe.New(p.Table, p.Locator, graph, reach.NewChecker(p.Table, graph))
	generated := &dwarfunwind.Entry{Rule: dwarfunwind.Stop(frame.NoUnwindInfo)}
	if id, skipped := callers.Between(generated, p.Return("in_outer_pointer"), false); skipped {
		t.Errorf("site %d was put after a call through a pointer", id)
	}
	if id, skipped := callers.Between(generated, p.Return("in_start"), false); !skipped || id != p.Return("in_outer_pointer").ID {
		t.Errorf("got site %d (%v), want outer's call through a pointer", id, skipped)
	}
}
