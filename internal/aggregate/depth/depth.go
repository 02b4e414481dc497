// Package depth finds how large a stack copy would have held the stacks that outran theirs.
//
// A thread's stack begins inside the copy of each of its complete samples,
// so the depth of a cut one follows from its stack pointer.
package depth

import (
	"maps"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
)

const granule = 1024

// Depths collects the stack pointers of samples. The zero value is empty.
type Depths struct {
	bases []uint64        // by thread: where its stack begins at the latest, or 0
	cut   map[level]int64 // samples
}

type level struct {
	thread uint32
	sp     uint64 // rounded down to a granule
}

// Add takes a sample whose copy has size bytes from sp on.
func (d *Depths) Add(thread uint32, end frame.End, sp uint64, size uint32) {
	switch {
	case size == 0:
	case end == frame.Root:
		for int(thread) >= len(d.bases) {
			d.bases = append(d.bases, 0)
		}
		if base := sp + uint64(size); d.bases[thread] == 0 || base < d.bases[thread] {
			d.bases[thread] = base
		}
	case end == frame.CopyFull:
		if d.cut == nil {
			d.cut = map[level]int64{}
		}
		d.cut[level{thread, sp &^ (granule - 1)}]++
	}
}

// Enough returns a size of copy that would have held 99% of the cut stacks, or 0 if the samples do not tell.
func (d *Depths) Enough() uint64 {
	byDepth := map[uint64]int64{}
	var all int64
	for at, n := range d.cut {
		all += n
		if int(at.thread) < len(d.bases) && d.bases[at.thread] > at.sp {
			byDepth[(d.bases[at.thread]-at.sp+granule-1)&^(granule-1)] += n
		}
	}
	var held int64
	for _, size := range slices.Sorted(maps.Keys(byDepth)) {
		held += byDepth[size]
		if 100*held >= 99*all {
			return size
		}
	}
	return 0
}
