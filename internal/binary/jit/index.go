// Package jit names code that a runtime compiled while it ran, from the
// runtime's perf-PID.map or jitdump file.
//
// Maps and dumps refer to the bytes they were parsed from, and are safe for
// concurrent use.
package jit

import (
	"bytes"
	"math/bits"
	"slices"
)

// A span is the addresses from start up to end. It is never empty.
type span struct{ start, end uint64 }

// An index finds the spans that hold an address, however they overlap.
//
// Sorting would cost more than parsing, so it is a hash table of grids. Each
// level's cells are 8 times as wide as those below, and a span is listed in the
// finest grid where it cannot touch more than two cells.
type index struct {
	spans  []span
	levels uint32  // a bit for each level in use
	bounds []int32 // bucket b is listed[bounds[b]:bounds[b+1]]
	listed []int32 // positions in spans, ascending within a bucket
}

const (
	finestCellBits = 9
	levelBits      = 3
)

func newIndex(spans []span) index {
	x := index{spans: spans, bounds: make([]int32, 1<<bits.Len(uint(len(spans)))+1)}
	for _, s := range spans {
		level := s.level()
		x.levels |= 1 << level
		first, last := x.bucket(level, s.start), x.bucket(level, s.end-1)
		x.bounds[first]++
		if last != first {
			x.bounds[last]++
		}
	}
	var total int32
	for b, n := range x.bounds {
		total += n
		x.bounds[b] = total
	}
	// Filling each bucket from its end leaves its bound at its beginning.
	x.listed = make([]int32, total)
	for i, s := range slices.Backward(spans) {
		level := s.level()
		first, last := x.bucket(level, s.start), x.bucket(level, s.end-1)
		x.bounds[first]--
		x.listed[x.bounds[first]] = int32(i)
		if last != first {
			x.bounds[last]--
			x.listed[x.bounds[last]] = int32(i)
		}
	}
	return x
}

func (s span) level() uint {
	return uint(bits.Len64((s.end-s.start-1)>>finestCellBits)+levelBits-1) / levelBits
}

// bucket hashes a cell. Runs of neighbouring cells stay together, as code does.
func (x *index) bucket(level uint, addr uint64) int {
	cell := addr >> (finestCellBits + levelBits*level)
	run := (cell>>8<<5 | uint64(level)) * 0x9e3779b97f4a7c15 >> 32
	return int(cell+run) & (len(x.bounds) - 2)
}

// last returns the position of the last span before limit that holds addr, or -1.
func (x *index) last(addr uint64, limit int) int {
	best := int32(-1)
	for levels := x.levels; levels != 0; levels &= levels - 1 {
		b := x.bucket(uint(bits.TrailingZeros32(levels)), addr)
		listed := x.listed[x.bounds[b]:x.bounds[b+1]]
		n, _ := slices.BinarySearch(listed, int32(limit))
		for n--; n >= 0 && listed[n] > best; n-- {
			if s := x.spans[listed[n]]; s.start <= addr && addr < s.end {
				best = listed[n]
			}
		}
	}
	return int(best)
}

// agree reports whether the spans from first to last that hold addr are all of the same function as it.
func (x *index) agree(addr uint64, first, last int, name func(int) []byte) bool {
	for i := x.last(addr, last); i >= first; i = x.last(addr, i) {
		if a, b := name(i), name(last); !bytes.Equal(a, b) && Name(string(a)) != Name(string(b)) {
			return false
		}
	}
	return true
}
