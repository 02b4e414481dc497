package fold

import "cmp"

// A place is an entry of a sorted list of stacks.
type place struct {
	stack  uint32
	shared uint32 // how many frames it has in common with the entry before
}

// sortStacks returns the order of the stacks. They share long prefixes, which a plain
// sort would read again in every comparison; this merge sort remembers their lengths.
func sortStacks(all []Stack) []place {
	places := make([]place, len(all))
	for i := range places {
		places[i].stack = uint32(i)
	}
	mergeSort(all, places, make([]place, len(all)/2))
	return places
}

func mergeSort(all []Stack, places, spare []place) {
	if len(places) < 2 {
		return
	}
	half := len(places) / 2
	mergeSort(all, places[:half], spare)
	mergeSort(all, places[half:], spare)
	left, right := spare[:copy(spare, places[:half])], places[half:]
	// The head of each half counts what it shares with the last entry that was
	// put out, so the head that shares more comes first.
	for ; len(left) > 0 && len(right) > 0; places = places[1:] {
		l, r := &left[0], &right[0]
		first, other := l, r
		if l.shared < r.shared {
			first, other = r, l
		} else if l.shared == r.shared {
			a, b := &all[l.stack], &all[r.stack]
			shared := sharedFrames(a.Frames, b.Frames, int(l.shared))
			if order(a, b, shared) > 0 {
				first, other = r, l
			}
			other.shared = uint32(shared)
		}
		if places[0] = *first; first == l {
			left = left[1:]
		} else {
			right = right[1:]
		}
	}
	copy(places, left) // what remains of the right half is in place
}

// sharedFrames returns the length of a common prefix that is at least n long.
func sharedFrames(a, b []Frame, n int) int {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// order compares two stacks whose common prefix is of a known length.
func order(a, b *Stack, shared int) int {
	if shared < len(a.Frames) && shared < len(b.Frames) {
		return cmp.Compare(a.Frames[shared], b.Frames[shared])
	}
	return cmp.Or(len(a.Frames)-len(b.Frames), int(a.Series)-int(b.Series), cmp.Compare(a.Thread, b.Thread))
}
