// Package stitchscore measures stitching against the truth. It walks each sample with its whole
// copy, and again with the copy cut short, and compares the two frame by frame from the leaf.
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
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Score counts the samples of a recording, and their user frames.
type Score struct {
	Samples int
	// How many samples reach a root with the shorter copy, and after stitching.
	Complete, Restored int
	// Frames is how many the whole copies show. Visible of them are in the shorter ones, and Found after stitching.
	Frames, Visible, Found int
	// Grafted of those found lie beyond a marked gap, and are compared from the root.
	Grafted int
	// False counts the samples with a frame in a wrong function, and WrongCall those that only have a wrong call in a right one.
	False, WrongCall int
}

// Percent returns n as a percentage of all.
func Percent(n, all int) float64 { return 100 * float64(n) / float64(max(all, 1)) }

func (s Score) String() string {
	return fmt.Sprintf("%d samples; complete %.0f%%, stitched %.0f%%; true frames %.1f%%, stitched %.1f%% (%.1f%% past a gap); "+
		"a false function in %.2f%%, a false call in %.2f%%",
		s.Samples, Percent(s.Complete, s.Samples), Percent(s.Restored, s.Samples), Percent(s.Visible, s.Frames), Percent(s.Found, s.Frames),
		Percent(s.Grafted, s.Frames),
		Percent(s.False, s.Samples), Percent(s.WrongCall, s.Samples))
}

// Measure scores recordings made with --call-graph dwarf,65528, as if their copies had size bytes.
// Frames beyond what the whole copy shows cannot be judged, and count neither way.
func Measure(ctx context.Context, size int, paths ...string) (Score, error) {
	everything, err := filter.New(filter.Spec{})
	if err != nil {
		return Score{}, err
	}
	s := pipeline.New(ctx, pipeline.Config{Filter: everything, Jobs: 1, NoKernel: true})
	defer s.Close()
	c := &cutter{size: size, stitcher: stitch.New(s.Sites, 1)}
	for _, path := range paths {
		if _, err := pipeline.Read(s, path, c); err != nil {
			return Score{}, err
		}
	}
	table, ids := c.stitcher.Complete(&c.counted)
	for _, truth := range c.truths {
		stack := table.At(ids[truth.id])
		if stack.End == frame.Root {
			c.score.Restored++
		}
		c.score.judge(s.Sites, table.Frames(stack), truth)
	}
	return c.score, nil
}

func (s *Score) judge(sites *walk.Sites, got []uint32, t truth) {
	inner, outer := got, []uint32(nil)
	if gap := slices.Index(got[t.visible:], sites.Missing); gap >= 0 {
		inner, outer = got[:t.visible+gap], slices.Clone(got[t.visible+gap+1:])
	}
	found, wrongFunction, wrongCall := compare(sites, inner, t.sites)
	s.Found += found
	if t.whole && outer != nil && !wrongFunction {
		rest := slices.Clone(t.sites[found:])
		slices.Reverse(rest)
		slices.Reverse(outer)
		outer, rest = fromSameRoot(sites, outer, rest)
		grafted, wrong, wrongOuterCall := compare(sites, outer, rest)
		wrongFunction = wrong || len(outer) > len(rest)
		wrongCall = wrongCall || wrongOuterCall
		s.Found += grafted
		s.Grafted += grafted
	}
	switch {
	case wrongFunction:
		s.False++
	case wrongCall:
		s.WrongCall++
	}
}

// fromSameRoot drops the start-up frames that only one of two stacks has: a complete stack can end anywhere beyond main.
func fromSameRoot(sites *walk.Sites, a, b []uint32) (_, _ []uint32) {
	const startUp = 4
	for n := range startUp + 1 {
		switch {
		case len(a) == 0 || len(b) == 0:
		case n < len(a) && sites.FunctionOf(a[n]) == sites.FunctionOf(b[0]):
			return a[n:], b
		case n < len(b) && sites.FunctionOf(b[n]) == sites.FunctionOf(a[0]):
			return a, b[n:]
		}
	}
	return a, b
}

// compare counts the frames up to the first in a wrong function.
func compare(sites *walk.Sites, got, truth []uint32) (found int, wrongFunction, wrongCall bool) {
	for i := range min(len(got), len(truth)) {
		if got[i] != truth[i] {
			if sites.FunctionOf(got[i]) != sites.FunctionOf(truth[i]) {
				return found, true, wrongCall
			}
			wrongCall = wrongCall || sites.At(got[i]).Kind != walk.Function
		}
		found++
	}
	return found, false, wrongCall
}

// A cutter is the sink that counts the walks of the shorter copies.
type cutter struct {
	size     int
	stitcher *stitch.Stitcher
	counted  stacks.Table
	truths   []truth
	score    Score
}

// A truth is the whole stack of a sample whose shorter copy gave the stack with an id.
type truth struct {
	id, visible int
	whole       bool
	sites       []uint32
}

type shortWalk struct {
	sites []uint32
	note  stitch.Note
	end   frame.End
}

func (c *cutter) Wants() pipeline.Wants       { return pipeline.Wants{} }
func (c *cutter) Begin(pipeline.Header) error { return nil }

func (c *cutter) NewObserver() pipeline.Observer[shortWalk] {
	return func(_ *pipeline.Sample, w pipeline.Walk, short *shortWalk) {
		copied := &w.Decoded.Copy
		if len(copied.Data) >= c.size {
			copied.Data = copied.Data[:c.size]
			copied.Full = true
		}
		trace := w.Walker.Trace(w.Decoded)
		short.end = trace.End
		short.sites = pipeline.AppendSites(short.sites[:0], trace.Frames)
		short.note.Take(&trace, copied)
	}
}

func (c *cutter) Add(samples []pipeline.Sample, walks []shortWalk) {
	for i, s := range samples {
		short := &walks[i]
		key := stacks.Key{Thread: s.Thread.ID, End: short.end}
		frames, hash := c.stitcher.Add(key, short.sites, stacks.Hash(short.sites), &short.note)
		c.truths = append(c.truths, truth{c.counted.ID(key, frames, hash), len(short.sites), s.End == frame.Root, slices.Clone(s.Stack)})
		c.score.Samples++
		c.score.Frames += len(s.Stack)
		c.score.Visible += len(short.sites)
		if short.end == frame.Root {
			c.score.Complete++
		}
	}
}
