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
		s.nodes, s.ids[n] = append(s.nodes, n), id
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
	byNode, byPlace, empty := make([]*history, len(s.nodes)), map[place]*history{}, new(history)
	functions := make([]walk.Site, s.sites.Len())
	for id, n := range s.nodes {
		if byNode[id] = empty; n.sp == 0 || !needy[n.thread] {
			continue
		}
		if functions[n.site].Module == nil {
			functions[n.site] = s.sites.FunctionOf(n.site)
		}
		at := place{functions[n.site], n.thread, n.sp}
		if byNode[id] = byPlace[at]; byNode[id] == nil {
			byNode[id] = new(history)
			byPlace[at] = byNode[id]
		}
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

// Complete calls each with every stack in a table of nodes: its index, the key
// that it now has, and its sites. One that cannot be taken to a root stays as it was.
func (s *Stitcher) Complete(table *stacks.Table, each func(index int, key stacks.Key, sites []uint32)) {
	histories := s.learn(table)
	var ids []uint32
	for time := range table.Len() {
		stack := table.At(time)
		key := stack.Key
		ids = append(ids[:0], table.Frames(stack)...)
		keep := len(ids)
		for cut := keep > 0 && key.End.RanOut(); cut; {
			last := ids[len(ids)-1]
			if histories[last].isRoot {
				key.End, key.Guess, keep = frame.Root, key.Guess|uint8(walk.Stitched), len(ids)
			}
			caller, known := histories[last].caller(time)
			if cut = known && s.nodes[caller].sp > s.nodes[last].sp && len(ids) < maxDepth; cut {
				ids = append(ids, caller)
			}
		}
		for i, id := range ids[:keep] {
			ids[i] = s.nodes[id].site
		}
		each(time, key, ids[:keep])
	}
}
