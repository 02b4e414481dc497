package stitch

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Limits on a climb: the functions in a row that no sample shows, and the callers that are looked at in all.
const maxClimb, maxVisited = 6, 512

// climb crosses a gap from below, by all the functions of a binary that call each by name.
// It returns nil unless exactly one way lands on a known frame.
func (s *surveyor) climb(sighting uint32) *crossing {
	callee := s.routineOf(sighting)
	sp, ok := s.callerSP(sighting)
	if callee == nil || !ok {
		return nil
	}
	// A way ends in a function whose caller has the stack pointer sp.
	type way struct {
		callers []*routine
		sp      uint32
	}
	var named, byPointer []bridge
	ways, visited := []way{{sp: sp}}, 0
	for left := maxClimb + 1; left > 0 && len(ways) > 0; left-- {
		var longer []way
		for _, w := range ways {
			last := callee
			if len(w.callers) > 0 {
				last = w.callers[len(w.callers)-1]
			}
			callers, all := s.callersOf(last, maxVisited-visited)
			visited += len(callers)
			if !all {
				return nil
			}
			if anchor, ok := s.pointerCallAt(w.sp); ok && len(callers) == 0 && s.mayHaveCalled(anchor, sighting, w.callers) {
				byPointer = append(byPointer, bridge{w.callers, anchor})
			}
			for _, r := range callers {
				path := append(slices.Clone(w.callers), r)
				if anchor, ok := s.landing(r, w.sp, s.viewOf(sighting).thread); ok {
					named = append(named, bridge{path, anchor})
				} else if size := r.sizeAt(s.callsOf(r, last)[0]); size != 0 && !slices.Contains(w.callers, r) {
					longer = append(longer, way{path, w.sp + size})
				}
			}
		}
		ways = longer
		if len(named) > 0 {
			left = min(left, 2) // a rival may be a caller that no sample shows
		}
	}
	switch {
	case len(named) == 1:
		return s.crossingOf(named[0], sighting)
	case len(named) == 0 && len(byPointer) == 1:
		c := s.crossingOf(byPointer[0], sighting)
		if c != nil {
			c.sites = append(c.sites, s.siteOf(s.example[c.anchor], true))
			c.sps = append(c.sps, s.slots[c.anchor].sp)
		}
		return c
	}
	return nil
}

// callersOf returns the functions of its own binary that call a routine by name, unless there are more than limit.
func (s *surveyor) callersOf(callee *routine, limit int) (callers []*routine, all bool) {
	b := callee.Range.Binary
	callee.Module.Guard(func() {
		if s.callers[b] == nil {
			s.callers[b] = reach.NewCallers(b)
		}
		candidates := s.callers[b].Of(callee.Range)
		all = len(candidates) <= limit && s.work < 2*maxWork
		for _, f := range candidates {
			if !all {
				return
			}
			if r := s.neighbour(callee, f); r != nil && len(s.callsOf(r, callee)) > 0 {
				callers = append(callers, r)
			}
		}
	})
	return callers, all
}

// landing returns the known slot in which a routine has a stack pointer. A thread that shares no frame with
// others is not aligned with them, but all threads of a process start at one offset in a page.
func (s *surveyor) landing(r *routine, sp, thread uint32) (uint32, bool) {
	const page = 4096
	function := s.functionIDs[walk.Site{Module: r.Module, Offset: r.Start &^ r.CPU.ABI.ModeBit, Kind: place.Function}]
	if id, known := s.slotIDs[slot{function, sp}]; known || function == 0 {
		return id, known
	}
	slots := s.slotsOf[function]
	if slices.ContainsFunc(slots, func(id uint32) bool { return s.viewOf(s.example[id]).thread == thread }) {
		return 0, false
	}
	i := slices.IndexFunc(slots, func(id uint32) bool {
		theirs := s.slots[id].sp - s.threads[s.viewOf(s.example[id]).thread].shift
		return (theirs-(sp-s.threads[thread].shift))%page == 0
	})
	if i < 0 {
		return 0, false
	}
	return slots[i], true
}

// mayHaveCalled judges a pointer call that nothing but frame sizes lead to, by way of some callers. It must start a
// program or a thread, or be seen to call many functions. A sighting that others show with callers is better judged by those.
func (s *surveyor) mayHaveCalled(anchor, sighting uint32, callers []*routine) bool {
	const many = 8
	if len(callers) == 0 && s.asCallee[s.functionOf[s.sightings[sighting].site]] > 0 {
		return false
	}
	if s.sites.Entry(s.sightings[s.example[anchor]].site).Rule.Marks&rules.Root != 0 {
		return true
	}
	callees := map[uint32]bool{}
	for _, e := range s.entries {
		if s.functionOf[e.caller] == s.slots[anchor].function && e.sighting != s.viewOf(e.sighting).from { // each leaf is a function apart
			callees[s.functionOf[s.sightings[e.sighting].site]] = true
		}
	}
	return len(callees) >= many
}

// pointerCallAt returns the one known slot with a stack pointer that is seen to call through a pointer.
func (s *surveyor) pointerCallAt(sp uint32) (anchor uint32, ok bool) {
	found := 0
	for _, id := range s.above(sp) {
		if s.slots[id].sp != sp {
			break
		}
		s.sites.At(s.sightings[s.example[id]].site).Inspect(func(p *place.Place) {
			if call, isCall := p.Code.CallBefore(p.PC); isCall && p.Kind == place.Return && reach.ByPointer(p.Binary, call) {
				anchor = id
				found++
			}
		})
	}
	return anchor, found == 1
}
