// Package stitch completes stacks that outran their copy, from other samples of
// the same thread that passed through the same frames at the same stack addresses.
//
// It is a guess: a function can be called again by another way, and land on the
// same address. And no sample can show what called a frame that is larger than the copy.
package stitch

import (
	"sort"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// maxDepth is twice the frames that the largest copy can hold.
const maxDepth = 1 << 15

// A node is a frame at one place on one thread's stack. A frame that no copy held has no sp, and is of no thread.
type node struct {
	thread, site uint32
	sp           uint64
}

// A Stitcher numbers nodes while stacks of them are counted, and then completes those stacks.
type Stitcher struct {
	sites *walk.Sites
	ids   map[node]uint32
	nodes []node
	// recent has ids by a hash of their node. Most frames were in an earlier sample, and this spares them the map.
	recent [1 << recentBits]uint32
}

const recentBits = 16

// New returns a stitcher for walks over the given sites.
func New(sites *walk.Sites) *Stitcher { return &Stitcher{sites: sites, ids: map[node]uint32{}} }

// Nodes appends the node ids of a stack, given each frame's site and stack pointer.
func (s *Stitcher) Nodes(ids []uint32, thread uint32, sites []uint32, sps []uint64) []uint32 {
	for i, site := range sites {
		n := node{thread, site, sps[i]}
		if n.sp == 0 {
			n.thread = 0
		}
		recent := &s.recent[(site^uint32(n.sp))*0x9e3779b1>>(32-recentBits)]
		if int(*recent) >= len(s.nodes) || s.nodes[*recent] != n {
			*recent = s.id(n)
		}
		ids = append(ids, *recent)
	}
	return ids
}

func (s *Stitcher) id(n node) uint32 {
	id, known := s.ids[n]
	if !known {
		id = uint32(len(s.nodes))
		s.nodes = append(s.nodes, n)
		s.ids[n] = id
	}
	return id
}

// A history is what was seen of one function at one place on a stack, whichever of its calls it was making.
type history struct {
	runs   []run
	isRoot bool // a complete stack ended in it
}

// A run is a stretch of time in which a frame was seen with only one caller.
// Time is the index of a stack, since those are in the order of their first samples.
type run struct {
	first, last, sightings int
	caller                 uint32
}

// caller returns the node that had called the frame at a time, if the evidence is good.
func (h *history) caller(time int) (uint32, bool) {
	if len(h.runs) == 1 {
		return h.runs[0].caller, true
	}
	// Otherwise it must have been seen with one caller both before and after. That
	// means little if the caller changes often and this run is short.
	const changesPerSighting = 3
	i := sort.Search(len(h.runs), func(i int) bool { return h.runs[i].last >= time })
	if i == len(h.runs) || h.runs[i].first > time || len(h.runs) > changesPerSighting*h.runs[i].sightings {
		return 0, false
	}
	return h.runs[i].caller, true
}

// learn returns the history of each node. It is empty in a thread that has no stack to complete.
func (s *Stitcher) learn(table *stacks.Table) []*history {
	type place struct {
		function walk.Site
		thread   uint32
		sp       uint64
	}
	needy := map[uint32]bool{}
	for i := range table.Len() {
		if stack := table.At(i); stack.End.RanOut() {
			needy[stack.Thread] = true
		}
	}
	byNode := make([]*history, len(s.nodes))
	byPlace := map[place]*history{}
	empty := new(history)
	functions := make([]walk.Site, s.sites.Len())
	for id, n := range s.nodes {
		if n.sp == 0 || !needy[n.thread] {
			byNode[id] = empty
			continue
		}
		if functions[n.site].Module == nil {
			functions[n.site] = s.sites.FunctionOf(n.site)
		}
		at := place{functions[n.site], n.thread, n.sp}
		if byPlace[at] == nil {
			byPlace[at] = new(history)
		}
		byNode[id] = byPlace[at]
	}

	for time := range table.Len() {
		stack := table.At(time)
		ids := table.Frames(stack)
		for i, id := range ids {
			switch h, n := byNode[id], len(byNode[id].runs); {
			case h == empty || stack.Guess != 0:
			case i+1 == len(ids):
				h.isRoot = h.isRoot || stack.End == frame.Root
			case n > 0 && h.runs[n-1].caller == ids[i+1]:
				h.runs[n-1].last = time
				h.runs[n-1].sightings++
			default:
				h.runs = append(h.runs, run{first: time, last: time, sightings: 1, caller: ids[i+1]})
			}
		}
	}
	return byNode
}

// Complete turns a table of nodes into one of sites, in which the stacks that can be are taken to a root.
// Stacks that differed only in their addresses merge: ids has the new id of each old one.
func (s *Stitcher) Complete(nodes *stacks.Table) (sites *stacks.Table, ids []int) {
	histories := s.learn(nodes)
	sites = new(stacks.Table)
	ids = make([]int, nodes.Len())
	var frames []uint32
	for time := range nodes.Len() {
		from := nodes.At(time)
		key := from.Key
		frames = append(frames[:0], nodes.Frames(from)...)
		if key.End.RanOut() && len(frames) > 0 {
			var complete bool
			frames, complete = s.extend(frames, histories, time)
			if complete {
				key.End = frame.Root
				key.Guess |= uint8(walk.Stitched)
			}
		}
		for i, id := range frames {
			frames[i] = s.nodes[id].site
		}
		ids[time] = sites.ID(key, frames, stacks.Hash(frames))
		to := sites.At(ids[time])
		to.Count += from.Count
		to.Weight += from.Weight
	}
	return sites, ids
}

// extend adds callers up to the outermost root that they reach. If there is none, it adds nothing.
func (s *Stitcher) extend(frames []uint32, histories []*history, time int) (_ []uint32, complete bool) {
	keep := len(frames)
	for {
		last := frames[len(frames)-1]
		if histories[last].isRoot {
			keep = len(frames)
			complete = true
		}
		caller, known := histories[last].caller(time)
		if !known || s.nodes[caller].sp <= s.nodes[last].sp || len(frames) >= maxDepth {
			return frames[:keep], complete
		}
		frames = append(frames, caller)
	}
}
