package dwarfinfo

import (
	"cmp"
	"slices"
)

// A unitSpan says which unit describes some code.
type unitSpan struct {
	span
	unit uint64 // offset
}

// readAranges reads .debug_aranges. It reports no damage, because whatever it
// misses is then found in the units themselves.
func (d *Data) readAranges() []unitSpan {
	var spans []unitSpan
	s := wholeSection(d.file, ".debug_aranges")
	for offset := uint64(0); offset < s.size; {
		data, c, offsetSize := s.record(offset)
		if !c.OK() {
			break
		}
		offset += uint64(len(data))
		version, unit, size, segmentSize := c.U16(), c.Uint(int(offsetSize)), int(c.U8()), c.U8()
		if version != 2 || size != 4 && size != 8 || segmentSize != 0 || unit >= d.main.info.size {
			continue
		}
		c.Skip(uint64(-c.Pos() & (2*size - 1)))
		// A discarded function can look like the terminator, so read to the end.
		for c.Len() >= 2*size {
			low, length := c.Uint(size), c.Uint(size)
			if s, ok := d.code.span(low, low+length); ok {
				spans = append(spans, unitSpan{s, unit})
			}
		}
	}
	return spans
}

// readUnlistedUnits returns the spans of the units that .debug_aranges does
// not list: clang writes none by default, and may be linked with GCC's code.
func (d *Data) readUnlistedUnits() []unitSpan {
	listed := map[uint64]bool{}
	for _, s := range d.unitSpans() {
		listed[s.unit] = true
	}
	var spans []unitSpan
	var reader spanReader
	for _, offset := range d.main.unitStarts(d.main.info.size) {
		if listed[offset] {
			continue
		}
		if u := d.main.unitAt(offset); u.load() {
			for _, s := range reader.read(u, &u.root) {
				spans = append(spans, unitSpan{s, offset})
			}
		}
	}
	return spans
}

const noUnit = ^uint64(0)

// queriesByUnit groups addrs by the unit that describes them, in the order of the units.
func (d *Data) queriesByUnit(addrs []uint64) []*query {
	owners := slices.Repeat([]uint64{noUnit}, len(addrs))
	assignUnits(owners, addrs, d.unitSpans())
	if slices.Contains(owners, noUnit) {
		assignUnits(owners, addrs, d.otherSpans())
	}
	var queries []*query
	byUnit := map[uint64]*query{}
	var q *query
	for i, owner := range owners {
		if owner == noUnit {
			continue
		}
		if q == nil || q.unit.offset != owner {
			if q = byUnit[owner]; q == nil {
				q = &query{unit: d.main.unitAt(owner)}
				byUnit[owner], queries = q, append(queries, q)
			}
		}
		q.addrs, q.indexes = append(q.addrs, addrs[i]), append(q.indexes, i)
	}
	slices.SortFunc(queries, func(a, b *query) int { return cmp.Compare(a.unit.offset, b.unit.offset) })
	return queries
}

// assignUnits sets the owner of each address that has none and lies in a span.
// Where units claim the same code, as with inline functions that the linker
// merged, the first unit wins: its copy is the one that was kept.
func assignUnits(owners, addrs []uint64, spans []unitSpan) {
	var hit []unitSpan
	for _, s := range spans {
		if i, _ := slices.BinarySearch(addrs, s.low); i < len(addrs) && addrs[i] < s.high {
			hit = append(hit, s)
		}
	}
	slices.SortFunc(hit, func(a, b unitSpan) int {
		return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.unit, b.unit))
	})
	i := 0
	for _, s := range hit {
		for ; i < len(addrs) && addrs[i] < s.high; i++ {
			if addrs[i] >= s.low && owners[i] == noUnit {
				owners[i] = s.unit
			}
		}
	}
}
