package stitch

import (
	"cmp"
	"slices"
)

// align shifts the addresses of each thread so that a frame at one depth from the stack's base has
// one address in all threads and runs. Many threads never show their base, so functions vote:
// each that has had a single address so far, for the shift that would put it there again.
func (x *index) align() {
	const several = ^uint32(0) // no frame lies at an odd address
	addresses := make([]uint32, len(x.functions))
	voted := make([]uint32, len(x.functions)) // by which thread last, plus one
	for _, views := range x.byThread() {
		votes := map[uint32]int{}
		for _, id := range views {
			v := &x.views[id]
			frames := x.frames(v)
			for i := len(frames) - 1; i > 0; i-- { // a leaf may be in its prologue
				f := frames[i]
				function := x.functionOf[f.site]
				if at := addresses[function]; at != 0 && at != several && voted[function] != v.thread+1 {
					voted[function] = v.thread + 1
					votes[at-f.sp] += 1 + 8>>(len(frames)-1-i) // outer frames move least
				}
			}
		}
		shift := winner(votes)
		for _, id := range views {
			v := &x.views[id]
			v.fp += shift
			x.threads[v.thread].shift = shift
			for i := v.from; i < v.to; i++ {
				f := &x.sightings[i]
				f.sp += shift
				switch at := &addresses[x.functionOf[f.site]]; {
				case i == v.from:
				case *at == 0:
					*at = f.sp
				case *at != f.sp:
					*at = several
				}
			}
		}
	}
}

// winner returns the shift with the most votes, or 0.
func winner(votes map[uint32]int) uint32 {
	var best uint32
	for shift, n := range votes {
		if n > votes[best] || n == votes[best] && shift < best {
			best = shift
		}
	}
	return best
}

// byThread returns the ids of each thread's views in time order, for the threads with the most first.
func (x *index) byThread() [][]uint32 {
	threads := make([][]uint32, len(x.threads))
	for id, v := range x.views {
		threads[v.thread] = append(threads[v.thread], uint32(id))
	}
	slices.SortStableFunc(threads, func(a, b []uint32) int { return cmp.Compare(len(b), len(a)) })
	return threads
}
