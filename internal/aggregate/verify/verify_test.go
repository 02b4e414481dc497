package verify_test

import (
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/verify"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
)

// sampledAt counts samples of the demo program, which has no build id in the recording, each called from /a.
func sampledAt(t *testing.T, addresses ...int) fakerun.Run {
	r := fakeperf.App(fakerun.Chains)
	r.Mmap(fakeperf.At{PID: 1, Misc: fakeperf.User}, 0x400000, 0x1000, 0, "/mnt/fixtures/x86_64/demo")
	for i, address := range addresses {
		fakerun.Chain(r, fakeperf.At{PID: 1, Time: i + 1}, address, 0xa010)
	}
	return fakerun.Count(t, fakerun.Options{SymFS: "../../../testdata/root"}, r)
}

// By objdump, serve has calls of five bytes at these addresses.
const firstCall, secondCall, thirdCall = 0x400234, 0x40023c, 0x400244

func TestFileThatFitsIsKept(t *testing.T) {
	run := sampledAt(t, firstCall, secondCall, thirdCall)
	if got := verify.Files(run.Stacks, run.Sites, nil); len(got.Refused) > 0 {
		t.Errorf("refused %v", got.Refused)
	}
}

func TestSamplesInsideInstructionsRefuseAFile(t *testing.T) {
	run := sampledAt(t, firstCall+1, secondCall+2, thirdCall+3)
	if got := verify.Files(run.Stacks, run.Sites, nil); len(got.Refused) != 1 {
		t.Errorf("refused %v, want the program", got.Refused)
	}
	run.Want(t, slices.Repeat([]string{"demo: binary not found"}, 3)...)
}

func TestUncheckedStacksRefuseNothing(t *testing.T) {
	run := sampledAt(t, firstCall+1, secondCall+2, thirdCall+3)
	if got := verify.Files(run.Stacks, run.Sites, func(*stacks.Stack) bool { return true }); len(got.Refused) > 0 {
		t.Errorf("refused %v", got.Refused)
	}
}
