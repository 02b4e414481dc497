// Package stitchscore measures stitching against the truth. It walks each sample with its whole
// copy, and again with the copy cut short. A stitched stack is right if every address up to the root is.
package stitchscore

import (
	"context"
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/stitch"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
)

// A Score counts the samples that were whole in the recording and cut by the smaller copy.
type Score struct{ Cut, Restored, Wrong int }

func (s Score) String() string {
	return fmt.Sprintf("%d cut, %.1f%% restored, %.2f%% of those wrong",
		s.Cut, 100*float64(s.Restored)/float64(max(s.Cut, 1)), 100*float64(s.Wrong)/float64(max(s.Restored, 1)))
}

// Measure scores a recording made with --call-graph dwarf,65528, as if its copies had size bytes.
func Measure(ctx context.Context, path string, size int) (Score, error) {
	everything, err := filter.New(filter.Spec{})
	if err != nil {
		return Score{}, err
	}
	s := pipeline.New(ctx, pipeline.Config{Filter: everything, Jobs: 1})
	defer s.Close()
	c := &cutter{size: size, stitcher: stitch.New(s.Sites)}
	if _, err := pipeline.Read(s, path, c); err != nil {
		return Score{}, err
	}

	toRoot := func(sites []uint32) []uint32 {
		if i := slices.IndexFunc(sites, func(id uint32) bool { return s.Sites.Traits(id).Root }); i >= 0 {
			return sites[:i+1]
		}
		return sites
	}
	table, ids := c.stitcher.Complete(&c.nodes)
	score := Score{Cut: len(c.truths)}
	for _, truth := range c.truths {
		stack := table.At(ids[truth.id])
		if stack.Guess == 0 {
			continue
		}
		score.Restored++
		if !slices.Equal(toRoot(table.Frames(stack)), toRoot(truth.sites)) {
			score.Wrong++
		}
	}
	return score, nil
}

// A cutter is the sink that counts the walks of the shorter copies.
type cutter struct {
	size     int
	stitcher *stitch.Stitcher
	nodes    stacks.Table
	truths   []truth
}

// A truth is the whole stack of a sample whose shorter copy gave the stack with an id.
type truth struct {
	id    int
	sites []uint32
}

type shortWalk struct {
	sites []uint32
	sps   []uint64
	end   frame.End
}

func (c *cutter) Wants() pipeline.Wants       { return pipeline.Wants{} }
func (c *cutter) Begin(pipeline.Header) error { return nil }

func (c *cutter) NewObserver() pipeline.Observer[shortWalk] {
	return func(_ *pipeline.Sample, w pipeline.Walk, short *shortWalk) {
		if copied := &w.Decoded.Copy; len(copied.Data) >= c.size {
			copied.Data = copied.Data[:c.size]
			copied.Full = true
		}
		trace := w.Walker.Trace(w.Decoded)
		*short = shortWalk{end: trace.End}
		for _, f := range trace.Frames {
			short.sites = append(short.sites, f.Site)
			short.sps = append(short.sps, f.Core.SP)
		}
	}
}

func (c *cutter) Add(samples []pipeline.Sample, walks []shortWalk) {
	for i, s := range samples {
		short := walks[i]
		nodes := c.stitcher.Nodes(nil, s.Thread.ID, short.sites, short.sps)
		id := c.nodes.ID(stacks.Key{Thread: s.Thread.ID, End: short.end}, nodes, stacks.Hash(nodes))
		if s.End == frame.Root && short.end != frame.Root {
			c.truths = append(c.truths, truth{id, slices.Clone(s.Stack)})
		}
	}
}
