package roots_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/roots"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
)

func TestShortStackGetsTheRootOfItsProcess(t *testing.T) {
	// A sample in each of the demo program's serve, main and _start, by objdump, gives their sites.
	r := fakeperf.New(fakerun.Chains)
	r.Mmap(fakeperf.At{PID: 1, Misc: fakeperf.User}, 0x400000, 0x1000, 0, "/mnt/fixtures/x86_64/demo")
	for i, address := range []int{0x400234, 0x40015f, 0x400173} {
		fakerun.Chain(r, fakeperf.At{PID: 1, Time: i + 1}, address)
	}
	run := fakerun.Count(t, fakerun.Options{SymFS: "../../../testdata/root"}, r)
	var sites []uint32
	for id := range run.Stacks.Len() {
		sites = append(sites, run.Stacks.Frames(run.Stacks.At(id))[0])
	}

	threads := []*space.Thread{{PID: 1, TID: 1}, {PID: 1, TID: 5}, {PID: 2, TID: 2}}
	run.Stacks = new(stacks.Table)
	add := func(thread uint32, end frame.End, frames []uint32) {
		run.Stacks.Add(stacks.Key{Thread: thread, End: end}, frames, stacks.Hash(frames))
	}
	add(0, frame.Root, sites[:2])
	add(0, frame.Root, sites)
	add(1, frame.Root, sites[:2])
	add(2, frame.Root, sites[:2])
	add(0, frame.NoFramePointer, sites[:1])
	roots.Align(run.Stacks, run.Sites, threads)
	const whole = "serve main _start: complete"
	run.Want(t, whole, whole, whole, "serve main: complete", "serve: no frame pointer")
}
