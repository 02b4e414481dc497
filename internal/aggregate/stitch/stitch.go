// Package stitch extends stacks that outran their copy, by what other samples and the code show.
// It is a guess, which docs/stitching.md describes and measures.
//
//	note.go     what a worker notes of a sample
//	stitch.go   keeps the evidence while samples are counted
//	align.go    lines up the stacks of threads
//	index.go    finds the sightings of a function at a depth
//	follow.go   takes callers from sightings
//	risk.go     learns how often that goes wrong
//	code.go     finds the callers that fit a frame, by their calls and frame sizes
//	climb.go    does that from below, through callers that no sample shows
//	relocate.go takes callers from sightings at other depths
//	extend.go   decides how far a stack is taken
//	graft.go    roots what is left, across a marked gap
//	complete.go makes the table of extended stacks
package stitch

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

const (
	// overlap is how many of a cut stack's outer frames are compared with other samples.
	overlap = 8
	// Each time that so many more frames are kept, half as many samples become witnesses.
	framesPerHalving = 1 << 18
	// A thread that has had so many whole stacks in a row needs few witnesses.
	calm = 2048
)

// A sighting is a frame in a sample. Stack addresses are kept modulo 2^32, which is more than a stack spans.
type sighting struct {
	site, sp uint32
	saved    uint32 // see Mark
	view     uint32
}

// A view is some frames of one sample: sightings[from:to], the innermost first.
type view struct {
	from, to     uint32
	thread, time uint32 // time counts the thread's samples
	fp           uint32 // the last frame's frame pointer
	witness      bool   // it has all of the sample's user frames, and others may borrow them
	whole, cut   bool   // it reaches a root; it ran out of its copy
}

// A thread is what is remembered of one between its samples.
type thread struct {
	samples, lastCut uint32
	shift            uint32 // what aligning added to its addresses
	needy            bool   // it has a cut stack
	witness, cut     uint32 // its latest views of each kind, plus one
}

// A Stitcher keeps evidence while stacks are counted, and then extends those stacks.
type Stitcher struct {
	sites     *walk.Sites
	jobs      int
	sightings []sighting
	views     []view
	threads   []thread
	visible   stacks.Table // the frames of cut stacks
	cuts      []uint32     // the view of each
	draft     [2]uint32
}

// New returns a stitcher for walks over the given sites.
func New(sites *walk.Sites, jobs int) *Stitcher { return &Stitcher{sites: sites, jobs: jobs} }

// Add takes the next sample, and returns the frames to count it under until Complete, which are valid until the next call.
// For a stack that ran out they are a draft: the ids of its visible frames and of its view.
func (s *Stitcher) Add(key stacks.Key, sites []uint32, hash uint64, note *Note) (frames []uint32, framesHash uint64) {
	for int(key.Thread) >= len(s.threads) {
		s.threads = append(s.threads, thread{})
	}
	t := &s.threads[key.Thread]
	t.samples++
	cut := key.End.RanOut()
	if cut {
		t.lastCut = t.samples
		t.needy = true
	}
	marks := note.Marks
	user := sites[len(sites)-len(marks):]
	v := view{thread: key.Thread, time: t.samples, fp: note.FP, whole: key.End == frame.Root, cut: cut}
	v.witness = key.Guess == 0 && len(marks) > 0 && s.wantsWitness(t, user, marks)
	if v.witness {
		t.witness = s.keep(v, user, marks)
	}
	if !cut {
		return sites, hash
	}

	outer := max(len(marks)-overlap, 0)
	switch {
	case v.witness:
		t.cut = t.witness
	case t.cut == 0 || !s.endsIn(&s.views[t.cut-1], user[outer:], marks[outer:]):
		t.cut = s.keep(v, user[outer:], marks[outer:])
	}
	s.draft[0] = uint32(s.visible.ID(stacks.Key{}, sites, hash))
	s.draft[1] = t.cut - 1
	s.cuts = append(s.cuts, t.cut-1)
	return s.draft[:], stacks.Hash(s.draft[:])
}

// wantsWitness reports whether a sample is worth its memory as evidence.
func (s *Stitcher) wantsWitness(t *thread, sites []uint32, marks []Mark) bool {
	halvings := len(s.sightings) / framesPerHalving
	if t.samples-t.lastCut > calm {
		halvings += 4
	}
	if t.samples > overlap && t.samples&(1<<halvings-1) != 0 {
		return false
	}
	// In a deep recursion, one sample differs from the next by a few of its hundreds of frames.
	const deep, newShare = 128, 8
	if t.witness == 0 || len(marks) < deep {
		return true
	}
	last := s.frames(&s.views[t.witness-1])
	known := 0
	for i, mark := range marks {
		for len(last) > 0 && int32(last[0].sp-mark.SP) < 0 {
			last = last[1:]
		}
		if len(last) > 0 && last[0].sp == mark.SP && last[0].site == sites[i] && last[0].saved == mark.Saved {
			known++
		}
	}
	return len(marks)-known > len(marks)/newShare
}

// keep stores a view, and returns its id plus one.
func (s *Stitcher) keep(v view, sites []uint32, marks []Mark) uint32 {
	if len(s.sightings)+len(marks) > cap(s.sightings) {
		s.sightings = slices.Grow(s.sightings, len(s.sightings)+len(marks)) // append grows in smaller steps, and so copies more
	}
	v.from = uint32(len(s.sightings))
	for i, mark := range marks {
		s.sightings = append(s.sightings, sighting{site: sites[i], sp: mark.SP, saved: mark.Saved, view: uint32(len(s.views))})
	}
	v.to = uint32(len(s.sightings))
	s.views = append(s.views, v)
	return uint32(len(s.views))
}

func (s *Stitcher) frames(v *view) []sighting { return s.sightings[v.from:v.to] }

// endsIn reports whether a view's outer frames are the given ones. If none is given, it must have none.
func (s *Stitcher) endsIn(v *view, sites []uint32, marks []Mark) bool {
	frames := s.frames(v)
	frames = frames[max(len(frames)-overlap, 0):]
	if len(frames) != len(marks) {
		return false
	}
	for i, f := range frames {
		if f.site != sites[i] || f.sp != marks[i].SP || f.saved != marks[i].Saved {
			return false
		}
	}
	return true
}
