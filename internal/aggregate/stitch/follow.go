package stitch

import (
	"math/bits"
	"slices"
	"sort"
)

// neighbours is how many sightings before and after a sample have a say in each step.
const neighbours = 4

// A likeness is how alike two samples are, from a frame inwards.
type likeness struct {
	sites uint8 // how many frames in a row are making the same call
	saved uint8 // in how many of those the saved registers are the same too
}

func (l likeness) least(m likeness) likeness {
	return likeness{min(l.sites, m.sites), min(l.saved, m.saved)}
}

// compare returns the likeness of two sightings in one slot.
func (x *index) compare(a, b uint32) likeness {
	var l likeness
	for i := uint32(0); i < overlap && i <= min(a, b); i++ {
		f, g := &x.sightings[a-i], &x.sightings[b-i]
		if f.site != g.site || f.sp != g.sp || f.view != x.sightings[a].view || g.view != x.sightings[b].view {
			break
		}
		l.sites++
		if f.saved == g.saved && f.saved != 0 {
			l.saved++
		}
	}
	return l
}

// A voice is a sighting with a say in a step.
type voice struct {
	entry
	like     likeness // to the sample that is being extended
	distance uint8    // in time, as a power of 2
	weight   float32
}

// foreign is the distance of another thread.
const foreign = 12

// A follower goes outwards from a frame of one sample, by the callers that other samples show.
type follower struct {
	*index
	view  uint32
	slot  uint32
	at    uint32 // the sighting that stands for the current frame
	like  likeness
	steps int
	// unsure says that the samples agreed on the last step's function, but not on its call.
	unsure    bool
	unanimous bool    // they agreed on both
	voices    []voice // those that agreed on the last step
	spare     []voice
}

func (f *follower) start(sighting uint32) {
	f.view = f.sightings[sighting].view
	f.jump(sighting, likeness{overlap, overlap})
	f.steps = 0
}

// jump makes a sighting the current frame.
func (f *follower) jump(sighting uint32, like likeness) {
	f.at = sighting
	f.slot = f.slotOf[sighting]
	f.like = like
	f.voices = f.voices[:0]
}

// step moves to the likeliest caller, and returns the evidence for it. It fails if no other sample shows one.
func (f *follower) step() (evidence, bool) {
	entries, now := f.in(f.slot), f.when[f.view]
	split := sort.Search(len(entries), func(i int) bool { return entries[i].when >= now })
	before, after := entries[max(split-neighbours, 0):split], entries[split:]
	var own *entry // the answer, when the risk is being learnt
	if len(after) > 0 && after[0].when == now {
		own = &after[0]
		after = after[1:]
	}
	after = after[:min(neighbours, len(after))]
	if len(before)+len(after) == 0 {
		return evidence{}, false
	}

	voices := f.spare[:0]
	for _, side := range [...][]entry{before, after} {
		for _, e := range side {
			voices = append(voices, f.voice(e))
		}
	}
	best := choose(voices)
	found := f.weigh(voices, len(before), best, own)

	f.unsure = slices.ContainsFunc(voices, func(v voice) bool {
		return v.caller != best.caller && f.functionOf[v.caller] == f.functionOf[best.caller]
	})
	f.spare = f.voices
	f.jump(best.sighting+1, best.like)
	f.voices = voices[:0]
	for _, v := range voices {
		if v.caller == best.caller {
			f.voices = append(f.voices, v)
		}
	}
	f.unanimous = len(f.voices) == len(voices)
	f.steps++
	return found, true
}

// voice judges an entry. One that had a say in the last step keeps its likeness, and a new one has it at second hand.
func (f *follower) voice(e entry) voice {
	for _, v := range f.voices {
		if v.sighting+1 == e.sighting {
			v.entry = e
			return v
		}
	}
	v := voice{entry: e, like: f.like.least(f.compare(f.at, e.sighting)), distance: foreign}
	if ours, theirs := &f.views[f.view], f.viewOf(e.sighting); ours.thread == theirs.thread {
		apart := max(ours.time, theirs.time) - min(ours.time, theirs.time)
		v.distance = uint8(min(bits.Len32(apart), foreign-1))
	}
	nearness := float32(1) / float32(1+v.distance*v.distance)
	v.weight = nearness * float32(1+v.like.sites) * float32(uint32(1)<<(2*min(v.like.saved, 3)))
	return v
}

// choose returns the weightiest voice for the caller with the most weight.
func choose(voices []voice) voice {
	var best voice
	var most float32
	for i, v := range voices {
		if i > 0 && v.caller == best.caller {
			if v.weight > best.weight {
				best = v
			}
			continue
		}
		if total := support(voices, v.caller); total > most {
			best = v
			most = total
		}
	}
	return best
}

func support(voices []voice, caller uint32) (total float32) {
	for i := range voices {
		if voices[i].caller == caller {
			total += voices[i].weight
		}
	}
	return total
}

// weigh describes the case for a voice. The first so many voices are of earlier samples.
func (f *follower) weigh(voices []voice, earlier int, best voice, own *entry) evidence {
	var agree, dissent int
	var with, against float32
	for i := range voices {
		if v := &voices[i]; v.caller == best.caller {
			agree++
			with += v.weight
		} else {
			dissent++
			against += v.weight
		}
	}
	// The nearest sighting on each side agrees (2), dissents (0) or is missing (1).
	sides, span := 0, uint8(0)
	for _, i := range [...]int{earlier - 1, earlier} {
		switch {
		case i < 0 || i == len(voices):
			sides++
			span = foreign
		case voices[i].caller == best.caller:
			sides += 2
			span = max(span, voices[i].distance)
		default:
			span = foreign + 1
		}
	}
	calls, all := f.asCaller[best.caller], f.asCallee[f.slots[f.slot].function]
	if own != nil {
		all--
		if own.caller == best.caller {
			calls--
		}
	}
	others := all - min(calls, all)
	margin := 0
	if dissent > 0 {
		margin = 1 + bits.Len32(uint32(min(with/against, 1<<10)))
	}
	habit := min(bits.Len32((all+1)/(2*others+1)), 7)
	if others == 0 {
		habit = 8 + bits.Len32(all)
	}
	return classes(
		int(best.like.sites), int(best.like.saved), int(best.distance), int(span), sides,
		agree, dissent, margin, habit, bits.Len32(uint32(f.steps)), bits.Len32(calls),
	)
}
