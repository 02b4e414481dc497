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

// The leaf builds no record, so a chain skips inner.
func TestSkippedCaller(t *testing.T) {
	p := unwindtest.New(t)
	stack, ids := p.Whole()
	s := p.Sample("in_leaf", unwindtest.StackBase+8, stack...)
	graph := new(reach.Graph)
	calls := reach.NewChecker(p.Table, graph)
	follower := chain.New(p.Table, p.Locator, graph, new(chain.Repairs), calls, shape.New(p.Table, s.CPU),
		jitframe.New(p.Table, p.Locator, graph, calls))

	var plain, repaired frames.List
	if end, _ := follower.Plain(s, &plain); end != frame.Root || !slices.Equal(plain.Sites, []uint32{ids[0], ids[2], ids[3]}) {
		t.Errorf("plain: %v (%v), want %v without its second", plain.Sites, end, ids)
	}
	recorded := perfdata.Chains{User: unwindtest.Words(s.Core.PC, p.Labels["in_outer"], p.Labels["in_start"])}
	if end := follower.Recorded(s, recorded, &repaired); end != frame.Root || !slices.Equal(repaired.Sites, ids) {
		t.Errorf("repaired: %v (%v), want %v", repaired.Sites, end, ids)
	}
}
