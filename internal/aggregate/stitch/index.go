package stitch

import (
	"sort"

	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A slot is a function at one depth on a stack, whichever of its calls it is making.
type slot struct{ function, sp uint32 }

// An entry is a sighting whose caller is known.
type entry struct {
	when     uint32 // its view's place in the order by thread and time
	sighting uint32
	caller   uint32 // the site
}

// An index finds the sightings in a slot. Its ids follow the order of the samples, and not that of site ids.
type index struct {
	*Stitcher
	functions   []walk.Site // by id, from 1
	functionOf  []uint32    // by site
	functionIDs map[walk.Site]uint32
	// How many entries there are of each function, and with each site as their caller.
	asCallee, asCaller []uint32

	slotIDs map[slot]uint32
	slots   []slot
	slotOf  []uint32   // by sighting
	slotsOf [][]uint32 // by function
	example []uint32   // a sighting, by slot
	entries []entry    // by slot, and then by when
	starts  []uint32   // by slot, into entries
	when    []uint32   // by view: its place in order, plus one
	order   []uint32   // the views, by thread and time
}

func newIndex(s *Stitcher) *index {
	x := &index{Stitcher: s, slotIDs: map[slot]uint32{}}
	x.numberFunctions()
	x.align()
	x.numberSlots()
	x.sortEntries()
	return x
}

func (x *index) numberFunctions() {
	x.functionOf = make([]uint32, x.sites.Len())
	x.functions = make([]walk.Site, 1)
	ids := map[walk.Site]uint32{}
	x.functionIDs = ids
	for _, f := range x.sightings {
		if x.functionOf[f.site] != 0 {
			continue
		}
		function := x.sites.FunctionOf(f.site)
		if ids[function] == 0 {
			ids[function] = uint32(len(x.functions))
			x.functions = append(x.functions, function)
		}
		x.functionOf[f.site] = ids[function]
	}
}

func (x *index) numberSlots() {
	// Most frames were in a recent sample, and this spares them the map.
	const recentBits = 14
	recent := make([]uint32, 1<<recentBits)
	x.slotsOf = make([][]uint32, len(x.functions))
	x.slotOf = make([]uint32, len(x.sightings))
	for i, f := range x.sightings {
		at := slot{x.functionOf[f.site], f.sp}
		id := &recent[(at.function<<12^at.sp)*0x9e3779b1>>(32-recentBits)]
		if int(*id) >= len(x.slots) || x.slots[*id] != at {
			*id = x.slotID(at, uint32(i))
		}
		x.slotOf[i] = *id
	}
}

func (x *index) slotID(at slot, sighting uint32) uint32 {
	id, known := x.slotIDs[at]
	if !known {
		id = uint32(len(x.slots))
		x.slotIDs[at] = id
		x.slots = append(x.slots, at)
		x.slotsOf[at.function] = append(x.slotsOf[at.function], id)
		x.example = append(x.example, sighting)
	}
	return id
}

// sortEntries is a counting sort, in which starts[slot+1] is the slot's cursor.
func (x *index) sortEntries() {
	x.starts = make([]uint32, len(x.slots)+2)
	for _, v := range x.views {
		for i := v.from; v.witness && i+1 < v.to; i++ {
			x.starts[x.slotOf[i]+2]++
		}
	}
	for i := 1; i < len(x.starts); i++ {
		x.starts[i] += x.starts[i-1]
	}
	x.entries = make([]entry, x.starts[len(x.starts)-1])
	x.when = make([]uint32, len(x.views))
	x.asCallee = make([]uint32, len(x.functions))
	x.asCaller = make([]uint32, len(x.functionOf))
	var when uint32
	for _, views := range x.byThread() {
		for _, id := range views {
			when++
			x.when[id] = when
			x.order = append(x.order, id)
			v := &x.views[id]
			for i := v.from; v.witness && i+1 < v.to; i++ {
				caller := x.sightings[i+1].site
				cursor := &x.starts[x.slotOf[i]+1]
				x.entries[*cursor] = entry{when, i, caller}
				*cursor++
				x.asCallee[x.functionOf[x.sightings[i].site]]++
				x.asCaller[caller]++
			}
		}
	}
}

// in returns the entries of a slot.
func (x *index) in(slot uint32) []entry { return x.entries[x.starts[slot]:x.starts[slot+1]] }

func (x *index) viewOf(sighting uint32) *view { return &x.views[x.sightings[sighting].view] }

// isNear reports whether a slot was seen within some samples of a time.
func (x *index) isNear(slot, when, within uint32) bool {
	entries := x.in(slot)
	i := sort.Search(len(entries), func(i int) bool { return entries[i].when+within >= when })
	return i < len(entries) && entries[i].when <= when+within
}
