package reach_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
)

func TestReach(t *testing.T) {
	p := unwindtest.New(t)
	calls := reach.NewChecker(p.Table, new(reach.Graph))
	for label, want := range map[string]reach.Verdict{"in_inner": reach.Does, "in_outer_pointer": reach.May, "in_outer_bare": reach.Cannot} {
		if got := calls.Reach(p.Return(label), p.Exact("in_leaf").ID); got != want {
			t.Errorf("%s: %d, want %d", label, got, want)
		}
	}
	if calls.FollowsCall(p.Return("in_leaf")) || !calls.FollowsCall(p.Return("in_outer")) {
		t.Error("a call comes before in_outer, and none before in_leaf")
	}
}
