package flame

import (
	"cmp"
	"slices"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A stack is the profile's stacks that have the same places, series and thread.
type stack struct {
	places        []uint32 // the outermost first
	count, weight int64
	thread        uint32
	source        uint32 // the index in the profile of one of them
	series        uint16
}

func compareStacks(a, b stack) int {
	if order := slices.Compare(a.places, b.places); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.series, b.series), cmp.Compare(a.thread, b.thread))
}

// distinctStacks returns the page's stacks in order, and the index among them of each of the profile's.
func distinctStacks(p *model.Profile, places *placeTable) (distinct []stack, indexes []uint32) {
	all := spellStacks(p, places)
	slices.SortFunc(all, compareStacks)
	distinct = all[:0]
	indexes = make([]uint32, p.Stacks.Len())
	for i := range indexes {
		indexes[i] = noStack
	}
	for _, s := range all {
		if n := len(distinct); n > 0 && compareStacks(distinct[n-1], s) == 0 {
			distinct[n-1].count += s.count
			distinct[n-1].weight += s.weight
		} else {
			distinct = append(distinct, s)
		}
		indexes[s.source] = uint32(len(distinct) - 1)
	}
	return distinct, indexes
}

// noStack is the index of a stack that counts for nothing.
const noStack = ^uint32(0)

// spellStacks lists the places of each stack that counts for something.
func spellStacks(p *model.Profile, table *placeTable) []stack {
	all := make([]stack, 0, p.Stacks.Len())
	var locations, places []uint32
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		if s.Count == 0 && s.Weight == 0 {
			continue
		}
		locations = p.Stack(locations[:0], s)
		places = places[:0]
		for _, id := range slices.Backward(locations) {
			places = append(places, table.at(id)...)
		}
		all = append(all, stack{slices.Clone(places), s.Count, s.Weight, s.Thread, uint32(i), s.Series})
	}
	return all
}

// encodeStacks returns lists of the stacks' series, threads, counts and weights; of how many places
// each shares with the one before, and how many more it has; and the two lists of a successorCoder.
func encodeStacks(stacks []stack, threadIndexes []uint32, numPlaces int) []numbers {
	var series, threads, counts, weights, shared, own numbers
	coder := successorCoder{known: map[uint64]uint32{}, counts: make([]uint32, numPlaces+1)}
	var previous []uint32
	for _, s := range stacks {
		n := 0
		for n < len(previous) && n < len(s.places) && previous[n] == s.places[n] {
			n++
		}
		series.add(int64(s.series))
		threads.add(int64(threadIndexes[s.thread]))
		counts.add(s.count)
		weights.add(s.weight)
		shared.add(int64(n))
		own.add(int64(len(s.places) - n))
		coder.add(s.places, n)
		previous = s.places
	}
	return []numbers{series, threads, counts, weights, shared, own, coder.steps, coder.firsts}
}

// A successorCoder writes a place as one of those that have followed its caller's.
// Few ever do, so most steps are small numbers, which compress well.
type successorCoder struct {
	steps  numbers // which successor, from 1 in the order of their first use; or 0 for the next of firsts
	firsts numbers

	known  map[uint64]uint32 // a caller and a place, to their step
	counts []uint32          // of each caller's successors. A caller is a place plus one, or 0 at the root.
}

// add writes a stack's places from an index on.
func (c *successorCoder) add(places []uint32, from int) {
	var caller uint32
	if from > 0 {
		caller = places[from-1] + 1
	}
	for _, place := range places[from:] {
		pair := uint64(caller)<<32 | uint64(place)
		step := c.known[pair]
		c.steps.add(int64(step))
		if step == 0 {
			c.firsts.add(int64(place))
			c.counts[caller]++
			c.known[pair] = c.counts[caller]
		}
		caller = place + 1
	}
}
