package stitch_test

import (
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/stitch"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

func TestCompleteNeedsTheSameFrameAtTheSameAddress(t *testing.T) {
	r := fakeperf.App(fakerun.Chains)
	fakerun.Chain(r, fakeperf.At{PID: 1, Time: 1}, 0xa010, 0xb010, 0xc010)
	run := fakerun.Count(t, fakerun.Options{}, r)
	abc := run.Stacks.Frames(run.Stacks.At(0))

	stitcher := stitch.New(run.Sites)
	var nodes stacks.Table
	add := func(thread uint32, end frame.End, sps ...uint64) {
		ids := stitcher.Nodes(nil, thread, abc[:len(sps)], sps)
		nodes.Add(stacks.Key{Thread: thread, End: end}, ids, stacks.Hash(ids)).Count++
	}
	add(0, frame.Root, 100, 200, 300)
	add(0, frame.CopyFull, 100, 200)
	add(0, frame.CopyFull, 90, 200) // which then equals the last
	add(0, frame.CopyFull, 100, 208)
	add(1, frame.CopyFull, 100, 200)
	run.Stacks, _ = stitcher.Complete(&nodes)
	cut := "a b: " + frame.CopyFull.String()
	run.Want(t, "a b c: complete", "a b c: complete", cut, cut)
	if s := run.Stacks.At(1); s.Count != 2 || s.Guess != uint8(walk.Stitched) {
		t.Errorf("want two samples that are marked as stitched: %+v", s)
	}
	if _, ids := stitcher.Complete(&nodes); !slices.Equal(ids, []int{0, 1, 1, 2, 3}) {
		t.Errorf("the new ids are %v", ids)
	}
}
