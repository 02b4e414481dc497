package stitch

import (
	"slices"
)

// A relocator crosses a gap by the calls that samples show at other depths. A way through those
// is believed if its frame sizes land it on a known frame, and chance is a poor explanation of that.
type relocator struct {
	*surveyor
	sizes   []uint32 // of the frame at each site, or 0 if that is unknown or varies
	callers [][]link // by function, once asked for
	places  float32  // how many addresses a frame could have
}

const (
	longest     = 16    // links in a route
	unlikely    = 0.003 // the chance below which a route is not followed
	unexplained = 3     // the odds that the true route comes to no known frame
	near        = 4     // samples before and after
	far         = 0.3   // the share of true routes that land on a slot which was not seen near in time
)

// A link is a function that was seen to call another.
type link struct {
	function, sighting uint32
	several            bool // from more than one call site
	share              float32
}

func newRelocator(s *surveyor) *relocator {
	const varies, alignment, deepest = ^uint32(0), 16, 64 << 10
	r := &relocator{surveyor: s, sizes: make([]uint32, len(s.functionOf)), callers: make([][]link, len(s.functions))}
	for _, e := range s.entries {
		f := &s.sightings[e.sighting]
		size := s.sightings[e.sighting+1].sp - f.sp
		if r.sizes[f.site] != 0 && r.sizes[f.site] != size {
			size = varies
		}
		r.sizes[f.site] = size
	}
	for site, size := range r.sizes {
		if size == varies {
			r.sizes[site] = 0
		}
	}
	if n := len(s.byDepth); n > 0 {
		// The outermost tenth on each side may be of threads that could not be aligned.
		r.places = float32(min(s.slots[s.byDepth[n*9/10]].sp-s.slots[s.byDepth[n/10]].sp, deepest)) / alignment
	}
	return r
}

func (r *relocator) linksOf(function uint32) []link {
	if r.callers[function] != nil {
		return r.callers[function]
	}
	links := []link{}
	total := float32(1) // for a caller that no sample shows
	for _, slot := range r.slotsOf[function] {
		// A slot counts once for each caller, however long the program stayed there.
		var counted []uint32
		for _, e := range r.in(slot) {
			if slices.Contains(counted, e.caller) {
				continue
			}
			counted = append(counted, e.caller)
			caller := r.functionOf[e.caller]
			i := slices.IndexFunc(links, func(l link) bool { return l.function == caller })
			if i < 0 {
				i = len(links)
				links = append(links, link{function: caller, sighting: e.sighting + 1})
			}
			links[i].several = links[i].several || r.sightings[links[i].sighting].site != e.caller
			links[i].share++
			total++
		}
	}
	for i := range links {
		links[i].share /= total
	}
	r.callers[function] = links
	return links
}

// A route is a way up from a frame, by links. Routes that begin alike share their beginning.
type route struct {
	link
	sp      uint32
	chance  float32 // of the links so far
	odds    float32 // that it or a longer route is the true one, against others
	next    *route  // the likeliest that is one link longer
	landing uint32  // the known slot that it ends in, plus one
}

// follow finds the likeliest way on from a route, whose last function's caller has the stack pointer sp.
func (r *relocator) follow(from *route, sp, when uint32, left int) {
	from.odds = unexplained * from.chance
	for _, l := range r.linksOf(from.function) {
		to := route{link: l, sp: sp, chance: from.chance * l.share}
		if to.chance < unlikely {
			continue
		}
		to.odds = unexplained * to.chance
		if id, known := r.slotIDs[slot{l.function, sp}]; known {
			to.landing = id + 1
			to.odds += to.chance * r.surprise(id, when)
		} else if size := r.sizes[r.sightings[l.sighting].site]; size != 0 && left > 0 {
			r.follow(&to, sp+size, when, left-1)
		}
		from.odds += to.odds - unexplained*to.chance
		if from.next == nil || to.odds > from.next.odds {
			from.next = new(to)
		}
	}
}

// cross returns the likeliest way on from a sighting at a time, or nil. It need not come to a known frame.
func (r *relocator) cross(sighting, when uint32) *crossing {
	sp, ok := r.callerSP(sighting)
	if !ok {
		return nil
	}
	start := route{link: link{function: r.functionOf[r.sightings[sighting].site]}, chance: 1}
	r.follow(&start, sp, when, longest)
	if start.next == nil {
		return nil
	}
	c := &crossing{ends: true}
	for step := start.next; step != nil; step = step.next {
		c.sites = append(c.sites, r.siteOf(step.sighting, step.several))
		c.sps = append(c.sps, step.sp)
		c.risks = append(c.risks, 1-step.odds/start.odds)
		c.ends = step.landing == 0
		c.anchor = step.landing - 1
	}
	return c
}

// surprise returns how much likelier the true way is to land on a slot than a false one. A function that
// is seen at many depths is easily landed on, but few of those depths are in use at any one time.
func (r *relocator) surprise(id, when uint32) float32 {
	rivals := r.slotsOf[r.slots[id].function]
	odds := far * r.places / float32(len(rivals))
	if !r.isNear(id, when, near) {
		return odds
	}
	atOnce := 0
	for _, rival := range rivals {
		if r.isNear(rival, when, near) {
			atOnce++
		}
	}
	return odds + (1-far)*r.places/float32(atOnce)
}
