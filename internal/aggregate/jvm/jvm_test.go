package jvm_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/jvm"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
)

func TestChainsThatSkipCallersAreCut(t *testing.T) {
	const inner, outer, interpreter = 0x1004, 0x2004, 0x3004
	const symbols = "1000 10 void a.B.inner()\n2000 10 void a.B.outer()\n3000 10 Interpreter\n"
	for name, c := range map[string]struct {
		chain []any
		kept  int
	}{
		"compiled methods link up":          {[]any{inner, outer, interpreter}, 3},
		"they lead only to the interpreter": {[]any{inner, interpreter, interpreter}, 1},
	} {
		r := fakeperf.New(fakerun.Chains)
		java := fakeperf.At{PID: 1, Misc: fakeperf.User}
		r.Mmap(java, 0x10000, 0x1000, 0, "/jdk/libjvm.so")
		r.Mmap(java, 0x1000, 0x3000, 0, "//anon")
		for i := range 20 {
			fakerun.Chain(r, fakeperf.At{PID: 1, Time: i + 1}, c.chain...)
		}
		run := fakerun.Count(t, fakerun.Options{Beside: map[string]string{"perf-1.map": symbols}}, r)
		jvm.Check(run.Stacks, run.Sites, run.JVMs)
		s := run.Stacks.At(0)
		if got := len(run.Stacks.Frames(s)); got != c.kept || (s.End == frame.JavaNoChain) != (c.kept == 1) {
			t.Errorf("%s: %d frames that end in %q, want %d", name, got, s.End, c.kept)
		}
	}
}
