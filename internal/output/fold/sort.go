package fold

import (
	"cmp"
	"math"
)

// A place is an entry of a sorted list of stacks.
type place struct {
	// key says how the stack differs from the one before it. Of two stacks that
	// follow the same one, that with the lower key comes first.
	key   uint64
	stack uint32
}

// keyOf packs the length of a shared prefix, the longer the lower, above the frame that follows it.
func keyOf(frames []Frame, shared int) uint64 {
	key := uint64(math.MaxUint32-uint32(shared)) << 32
	if shared < len(frames) {
		key |= uint64(frames[shared]) + 1
	}
	return key
}

func (p place) shared() int { return int(math.MaxUint32 - uint32(p.key>>32)) }

// distinct sorts stacks and adds up those that are equal.
//
// Stacks share long prefixes, which a plain sort would read again in every
// comparison. In this merge sort, the keys settle most without reading a stack.
func distinct(all []Stack, jobs int) []Stack {
	places := make([]place, len(all))
	for i := range places {
		places[i] = place{keyOf(all[i].Frames, 0), uint32(i)}
	}
	places = mergeSort(all, places, make([]place, len(all)/2), jobs)
	sorted := make([]Stack, len(places))
	for i, p := range places {
		sorted[i] = all[p.stack]
		sorted[i].Shared = p.shared()
	}
	return sorted
}

// mergeSort returns the start of places, which has the distinct ones in order. spare must be half as long.
func mergeSort(all []Stack, places, spare []place, jobs int) []place {
	if len(places) < 2 {
		return places
	}
	half := len(places) / 2
	if jobs < 2 || half < stacksPerPart {
		return merge(all, places, mergeSort(all, places[:half], spare, 1), mergeSort(all, places[half:], spare, 1), spare)
	}
	halves, spares := [2][]place{places[:half], places[half:]}, [2][]place{spare, spare[half/2:]}
	inParallel(2, 2, func(i int) { halves[i] = mergeSort(all, halves[i], spares[i], (jobs+i)/2) })
	return merge(all, places, halves[0], halves[1], spare)
}

// merge joins the sorted halves of places at its start.
func merge(all []Stack, places, left, right, spare []place) []place {
	left = spare[:copy(spare, left)]
	out := places[:0]
	// The keys of both heads are relative to the last entry of out.
	for len(left) > 0 && len(right) > 0 {
		l, r := &left[0], &right[0]
		order := cmp.Compare(l.key, r.key)
		if order == 0 {
			order = breakTie(all, l, r)
		}
		switch {
		case order < 0:
			out, left = append(out, *l), left[1:]
		case order > 0:
			out, right = append(out, *r), right[1:]
		default:
			all[l.stack].Count += all[r.stack].Count
			all[l.stack].Weight += all[r.stack].Weight
			out, left, right = append(out, *l), left[1:], right[1:]
		}
	}
	return append(append(out, left...), right...)
}

// breakTie compares two stacks with the same key, and makes the later's key relative to the earlier.
func breakTie(all []Stack, l, r *place) int {
	a, b, shared := &all[l.stack], &all[r.stack], l.shared()
	for x, y := a.Frames, b.Frames; shared < len(x) && shared < len(y) && x[shared] == y[shared]; {
		shared++
	}
	aKey, bKey := keyOf(a.Frames, shared), keyOf(b.Frames, shared)
	order := cmp.Compare(aKey, bKey)
	if order == 0 {
		order = cmp.Compare(a.Series, b.Series)
	}
	if order > 0 {
		l.key = aKey
	} else {
		r.key = bKey
	}
	return order
}
