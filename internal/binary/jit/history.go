package jit

import (
	"bytes"
	"cmp"
	"slices"
)

// A History names the addresses that a map gives to several functions, where their order proves the answer.
//
// V8 appends an entry for all code as it makes it. Once some code has run, the entries before
// its own have been written, and whatever they replaced is gone for good.
type History struct {
	m       *Map
	written int            // the last entry known to have been written
	oldest  map[uint64]int // by address: the entry that it had when first seen, or an earlier one
}

// History returns an empty history, or nil if the map is not known to list all code in order.
func (m *Map) History() *History {
	// With --perf-basic-prof-only-functions there are no builtins, and other code is missing too.
	whole := false
	for i := range min(len(m.nameAt), 64) {
		whole = whole || bytes.HasPrefix(m.name(i), []byte("Builtin:"))
	}
	if !whole || slices.IsSortedFunc(m.index.spans, func(a, b span) int { return cmp.Compare(a.start, b.start) }) {
		return nil
	}
	return &History{m: m, oldest: map[uint64]int{}}
}

// Saw takes the addresses of a sample. Samples must come in the order of time.
func (h *History) Saw(addrs []uint64) {
	for _, addr := range addrs {
		h.written = max(h.written, h.earliest(addr))
	}
	for _, addr := range addrs {
		if _, seen := h.oldest[addr]; !seen {
			h.oldest[addr] = h.earliest(addr)
		}
	}
}

// earliest returns the first entry that can hold addr now, or -1.
func (h *History) earliest(addr uint64) int {
	x := &h.m.index
	i := x.last(addr, len(x.spans))
	for i > h.written {
		before := x.last(addr, i)
		if before < 0 {
			break
		}
		i = before
	}
	return i
}

// Find returns the name of the only function that can have been at addr in any sample.
func (h *History) Find(addr uint64) (name string, ok bool) {
	oldest, seen := h.oldest[addr]
	last := h.m.index.last(addr, len(h.m.nameAt))
	if !seen || last < 0 || !h.m.index.agree(addr, oldest, last, h.m.name) {
		return "", false
	}
	return string(h.m.name(last)), true
}
