package chain_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/chain"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/jitframe"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Each chain keeps an outer part of the one before. What a follower remembers must not change its answer.
func TestTailsChangeNothing(t *testing.T) {
	p := unwindtest.New(t)
	s := p.Sample("in_leaf", 0)
	s.Input.Record.Event.MaxStack = 12
	graph := new(reach.Graph)
	calls := reach.NewChecker(p.Table, graph)
	newFollower := func() *chain.Follower {
		generated := jitframe.New(p.Table, p.Locator, graph, calls)
		return chain.New(p.Table, p.Locator, graph, new(chain.Repairs), calls, shape.New(p.Table, s.CPU), generated)
	}
	labels := slices.Repeat([]string{"in_inner", "in_outer", "in_outer_pointer"}, 4)
	labels = append(labels, "in_leaf", "in_bare", "in_main", "in_main", "in_start", "no code")

	random, seasoned := rand.New(rand.NewPCG(5, 6)), newFollower()
	var addrs []uint64
	for i := range 20_000 {
		// The others' kernels have other ways with the first addresses, whatever the code.
		s.KernelCPU = arch.Of([]frame.Arch{frame.AMD64, frame.ARM64, frame.RISCV64}[i/100%3])
		addrs = addrs[random.IntN(len(addrs)+1):]
		for range 1 + random.IntN(6) {
			addrs = slices.Insert(addrs, 0, p.Labels[labels[random.IntN(len(labels))]])
		}
		recorded := perfdata.Chains{User: unwindtest.Words(addrs...)}
		var got, want frames.List
		gotEnd := seasoned.Recorded(s, recorded, &got)
		wantEnd := newFollower().Recorded(s, recorded, &want)
		if gotEnd != wantEnd || !slices.Equal(got.Sites, want.Sites) || got.PastRoot() != want.PastRoot() {
			t.Fatalf("%x: got %+v (%v), want %+v (%v)", addrs, got, gotEnd, want, wantEnd)
		}
	}
}
