package chain_test

import (
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/chain"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/jitframe"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/perfdata"
)

func TestConvertedChains(t *testing.T) {
	p := unwindtest.New(t)
	stack, ids := p.Whole()
	s := p.Sample("in_leaf", unwindtest.StackBase+8, stack...)
	s.Input.Record.Event = &perfdata.Event{MayBeConverted: true}
	graph := new(reach.Graph)
	calls := reach.NewChecker(p.Table, graph)
	follower := chain.New(p.Table, p.Locator, graph, new(chain.Repairs), calls, shape.New(p.Table, s.CPU),
		jitframe.New(p.Table, p.Locator, graph, calls))

	inner, outer, start := p.Labels["in_inner"], p.Labels["in_outer"], p.Labels["in_start"]
	for _, c := range []struct {
		name   string
		chain  perfdata.Words
		frames int
		end    frame.End
	}{
		{"whole", unwindtest.Words(s.Core.PC, inner-1, outer-1, start-1), 4, frame.Root},
		{"cut", unwindtest.Words(s.Core.PC, inner-1), 2, frame.Converted},
		{"the kernel's after all", unwindtest.Words(s.Core.PC, outer, start), 4, frame.Root},
	} {
		var list frames.List
		if end := follower.Recorded(s, perfdata.Chains{User: c.chain}, &list); end != c.end || !slices.Equal(list.Sites, ids[:c.frames]) {
			t.Errorf("%s: %v (%v), want %v (%v)", c.name, list.Sites, end, ids[:c.frames], c.end)
		}
	}
}
