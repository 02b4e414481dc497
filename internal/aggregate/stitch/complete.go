package stitch

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// partSize is how many stacks are extended at a time. It is fixed, so that no result depends on the number of workers.
const partSize = 2048

// A part is a run of stacks after their extension.
type part struct {
	keys   []stacks.Key
	hashes []uint64
	ends   []int // of each stack's frames
	frames []uint32
}

// Complete turns the table that was counted into one of sites, in which stacks go as far as the evidence does.
// Stacks that have become equal merge: ids has the new id of each old one. It may be called once.
func (s *Stitcher) Complete(counted *stacks.Table) (sites *stacks.Table, ids []int) {
	ids = make([]int, counted.Len())
	if s.visible.Len() == 0 {
		for id := range ids {
			ids[id] = id
		}
		return counted, ids
	}
	surveyed := newExtender(s)
	parts, grafters := make([]part, s.jobs), make([]*grafter, s.jobs)
	sites = new(stacks.Table)
	for first := 0; first < counted.Len(); first += partSize * s.jobs {
		// Binaries are read under their own guards, so there is no fault to return.
		_ = work.Each(s.jobs, s.jobs, func(i int) {
			if grafters[i] == nil {
				grafters[i] = newGrafter(surveyed)
			}
			from := min(first+i*partSize, counted.Len())
			grafters[i].extendAll(counted, from, min(from+partSize, counted.Len()), &parts[i])
		})
		for i := range parts {
			parts[i].addTo(sites, counted, first+i*partSize, ids)
		}
	}
	return sites, ids
}

// newGrafter returns one that shares only what the survey found, which no longer changes.
func newGrafter(surveyed *extender) *grafter {
	others := *surveyed.others
	others.callers = slices.Clone(others.callers)
	e := &extender{
		follower: follower{index: surveyed.index}, risks: surveyed.risks, price: surveyed.price,
		code: surveyed.code, crossings: surveyed.crossings, rivalled: surveyed.rivalled,
		others: &others, relocated: map[[2]uint32]*crossing{},
	}
	return &grafter{extender: e, rooted: map[uint32][]step{}}
}

// extendAll makes p the counted stacks with ids in a range.
func (g *grafter) extendAll(counted *stacks.Table, from, to int, p *part) {
	*p = part{p.keys[:0], p.hashes[:0], p.ends[:0], p.frames[:0]}
	clear(g.relocated)
	clear(g.rooted)
	g.done = 0
	for id := from; id < to; id++ {
		stack, start := counted.At(id), len(p.frames)
		key, frames := stack.Key, counted.Frames(stack)
		if key.End.RanOut() {
			visible := g.visible.Frames(g.visible.At(int(frames[0])))
			var whole bool
			p.frames, whole = g.appendOuter(append(p.frames, visible...), frames[1])
			if len(p.frames) > start+len(visible) {
				key.Guess |= uint8(walk.Stitched)
			}
			if whole {
				key.End = frame.Root
			}
		} else {
			p.frames = append(p.frames, frames...)
		}
		p.keys = append(p.keys, key)
		p.hashes = append(p.hashes, stacks.Hash(p.frames[start:]))
		p.ends = append(p.ends, len(p.frames))
	}
}

// addTo counts the part's stacks, whose old ids start at first, and notes their new ones.
func (p *part) addTo(sites, counted *stacks.Table, first int, ids []int) {
	start := 0
	for i, end := range p.ends {
		ids[first+i] = sites.ID(p.keys[i], p.frames[start:end], p.hashes[i])
		from, to := counted.At(first+i), sites.At(ids[first+i])
		to.Count += from.Count
		to.Weight += from.Weight
		start = end
	}
}
