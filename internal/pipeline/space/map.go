// Package space follows threads and their address spaces through a recording.
package space

import (
	"iter"

	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// A Mapping is a range of executable addresses.
type Mapping struct {
	Start, End uint64
	// Bias turns an address into an offset in the module, when added to it.
	Bias   uint64
	Module *module.Module // nil for anonymous memory
}

// A Map is a set of mappings that do not overlap. It never changes: With and
// Without return a new one that shares most of the old. So a fork copies
// nothing, and workers can read a Map while the recording moves on.
//
// It is a treap. The nil Map is empty.
type Map struct {
	Mapping
	left, right *Map
	size        int
}

func node(left *Map, mapping Mapping, right *Map) *Map {
	return &Map{mapping, left, right, left.Len() + 1 + right.Len()}
}

// Len returns the number of mappings.
func (m *Map) Len() int {
	if m == nil {
		return 0
	}
	return m.size
}

// Find returns the mapping that holds addr, or nil.
func (m *Map) Find(addr uint64) *Mapping {
	if m = m.overlapping(addr, addr+1); m != nil {
		return &m.Mapping
	}
	return nil
}

// overlapping returns any mapping that overlaps a range.
func (m *Map) overlapping(start, end uint64) *Map {
	for m != nil {
		switch {
		case end <= m.Start:
			m = m.left
		case start >= m.End:
			m = m.right
		default:
			return m
		}
	}
	return nil
}

// within yields the mappings that overlap a range, in order.
func (m *Map) within(start, end uint64) iter.Seq[*Mapping] {
	return func(yield func(*Mapping) bool) { m.visit(start, end, yield) }
}

func (m *Map) visit(start, end uint64, yield func(*Mapping) bool) bool {
	m = m.overlapping(start, end)
	return m == nil || m.left.visit(start, end, yield) && yield(&m.Mapping) && m.right.visit(start, end, yield)
}

// With returns the map with a mapping laid over whatever was there.
func (m *Map) With(mapping Mapping) *Map {
	if mapping.End <= mapping.Start {
		return m
	}
	return m.Without(mapping.Start, mapping.End).insert(node(nil, mapping, nil))
}

// insert adds a mapping that overlaps none, copying only the path to it.
func (m *Map) insert(one *Map) *Map {
	switch {
	case m == nil:
		return one
	case one.priority() > m.priority():
		return node(m.below(one.Start), one.Mapping, m.from(one.End))
	case one.Start < m.Start:
		return node(m.left.insert(one), m.Mapping, m.right)
	}
	return node(m.left, m.Mapping, m.right.insert(one))
}

// Without returns the map with a range cut out.
func (m *Map) Without(start, end uint64) *Map {
	if end <= start || m.overlapping(start, end) == nil {
		return m
	}
	return join(m.below(start), m.from(end))
}

// below returns all that lies below addr.
func (m *Map) below(addr uint64) *Map {
	if m == nil {
		return nil
	}
	if m.Start >= addr {
		return m.left.below(addr)
	}
	part := m.Mapping
	part.End = min(m.End, addr)
	return node(m.left, part, m.right.below(addr))
}

// from returns all that lies at addr or above.
func (m *Map) from(addr uint64) *Map {
	switch {
	case m == nil:
		return nil
	case m.End <= addr:
		return m.right.from(addr)
	case m.Start < addr: // cut, so that its priority changes
		rest := m.Mapping
		rest.Start = addr
		return join(node(nil, rest, nil), m.right)
	}
	return node(m.left.from(addr), m.Mapping, m.right)
}

// join unites two maps, all of a lying below all of b.
func join(a, b *Map) *Map {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.priority() > b.priority():
		return node(a.left, a.Mapping, join(a.right, b))
	}
	return node(join(a, b.left), b.Mapping, b.right)
}

// priority is a hash of the start, which keeps the tree shallow in whatever order mappings come.
func (m *Map) priority() uint64 {
	const odd = 0xd6e8feb86659fd93
	h := m.Start * odd
	h = (h ^ h>>32) * odd
	return h ^ h>>32
}
