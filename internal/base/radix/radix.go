// Package radix sorts by address, several times as fast as a comparison sort
// does the tens of thousands of symbols or sampled addresses of a large binary.
package radix

import (
	"cmp"
	"math/bits"
	"slices"
)

// Sort sorts items by key, and keeps the order of equal ones.
func Sort[T any](items []T, key func(T) uint64) {
	const (
		digitBits = 11
		few       = 256
	)
	if len(items) <= few {
		slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
		return
	}
	var differing uint64 // addresses in one binary share their upper bits
	for _, item := range items {
		differing |= key(item) ^ key(items[0])
	}
	from, to := items, make([]T, len(items))
	for differing != 0 {
		shift := bits.TrailingZeros64(differing)
		differing &^= (1<<digitBits - 1) << shift
		var next [1 << digitBits]int
		for _, item := range from {
			next[key(item)>>shift%(1<<digitBits)]++
		}
		start := 0
		for digit, n := range next {
			next[digit], start = start, start+n
		}
		for _, item := range from {
			at := &next[key(item)>>shift%(1<<digitBits)]
			to[*at] = item
			*at++
		}
		from, to = to, from
	}
	copy(items, from)
}
