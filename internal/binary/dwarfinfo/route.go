package dwarfinfo

import (
	"cmp"
	"maps"
	"slices"
)

// A router shares out the addresses of one lookup among the units that describe them.
//
// Where units claim the same code, as with inline functions that the
// linker merged, the first unit wins: its copy is the one that was kept.
type router struct {
	data    *Data
	addrs   []uint64
	owned   []bool // by address
	unowned int

	listed map[uint64]*query // by unit, all those in .debug_aranges; nil if it was not hit
	hit    []uint64          // those that were, in order
	reader spanReader
}

// newRouter gives out the addresses that .debug_aranges knows.
func (d *Data) newRouter(addrs []uint64) *router {
	r := &router{data: d, addrs: addrs, owned: make([]bool, len(addrs)), unowned: len(addrs), listed: map[uint64]*query{}}
	byUnit := map[uint64][]span{}
	for _, s := range d.unitSpans() {
		r.listed[s.unit] = nil
		if i, _ := slices.BinarySearch(addrs, s.low); i < len(addrs) && addrs[i] < s.high {
			byUnit[s.unit] = append(byUnit[s.unit], s.span)
		}
	}
	for _, unit := range slices.Sorted(maps.Keys(byUnit)) {
		if q := r.claim(byUnit[unit]); q != nil {
			r.listed[unit], r.hit = q, append(r.hit, unit)
		}
	}
	return r
}

// claim returns a query of the addresses in spans that have no owner yet, or nil.
func (r *router) claim(spans []span) *query {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	var indexes []int
	i := 0
	for _, s := range spans {
		skipped, _ := slices.BinarySearch(r.addrs[i:], s.low)
		for i += skipped; i < len(r.addrs) && r.addrs[i] < s.high; i++ {
			if !r.owned[i] {
				r.owned[i], indexes = true, append(indexes, i)
			}
		}
	}
	if indexes == nil {
		return nil
	}
	r.unowned -= len(indexes)
	q := &query{indexes: indexes, addrs: make([]uint64, len(indexes))}
	for j, i := range indexes {
		q.addrs[j] = r.addrs[i]
	}
	return q
}

// nextHit returns the first unit from an offset on that .debug_aranges gave a query, or the end of the section.
func (r *router) nextHit(offset uint64) uint64 {
	if i, _ := slices.BinarySearch(r.hit, offset); i < len(r.hit) {
		return r.hit[i]
	}
	return r.data.main.info.size
}

// route returns a unit's query, or nil. Units must come in order. One that .debug_aranges does not
// list is asked for its code: clang writes none by default, and may be linked with GCC's code.
func (r *router) route(u *unit) *query {
	q, listed := r.listed[u.offset]
	if !listed && r.unowned > 0 && u.load() {
		q = r.claim(r.reader.read(u, &u.root))
	}
	if q != nil {
		q.unit, r.listed[u.offset] = u, nil
	}
	return q
}

// routeAll returns all queries, with their units in place.
func (r *router) routeAll() (queries []*query) {
	o, offsets := r.data.main, r.hit
	if r.unowned > 0 {
		// Damage can hide later units from a scan, and not from .debug_aranges.
		offsets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(offsets, o.unitStarts(o.info.size)))))
	}
	for _, offset := range offsets {
		if q := r.route(o.unitAt(offset)); q != nil {
			queries = append(queries, q)
		}
	}
	return queries
}
