package jitorder_test

import (
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/aggregate/jitorder"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
)

func TestOrderNamesAReusedAddress(t *testing.T) {
	// "new" has replaced "old" by the time that "later" runs.
	const symbols = "9000 10 Builtin:first\n1000 10 old\n1000 10 new\n2000 10 later\n"
	for want, addresses := range map[bool][]int{true: {0x2004, 0x1004}, false: {0x1004, 0x2004}} {
		r := fakeperf.New(fakerun.Chains)
		r.Mmap(fakeperf.At{PID: 1, Misc: fakeperf.User}, 0x1000, 0x9000, 0, "//anon")
		for i, address := range addresses {
			fakerun.Chain(r, fakeperf.At{PID: 1, Time: i + 1}, address)
		}
		run := fakerun.Count(t, fakerun.Options{Beside: map[string]string{"perf-1.map": symbols}}, r)
		jitorder.Tell(run.Stacks, run.Sites)
		reused := run.Stacks.At(slices.Index(addresses, 0x1004))
		name := symbolize.Describe(run.Sites.At(run.Stacks.Frames(reused)[0]), symbolize.Options{}).Function
		if name == "old" || (name == "new") != want {
			t.Errorf("with samples at %#x, the reused address is called %q", addresses, name)
		}
	}
}
