package stitch

import (
	"cmp"
	"slices"

	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

const (
	// maxFrames is how many frames are added to one stack at most. Without it, a recursion n deep would take n*n/2.
	maxFrames = 1024
	// surveyed is how many cut stacks are extended on trial, to find the gaps that matter and the price of risk.
	surveyed = 1024
	// allowed is the share of samples that may be expected to get a false frame.
	allowed = 0.01
	// maxSurveys is how many gaps in a row can be crossed.
	maxSurveys = 8
)

// An extender finds the outer frames of cut views.
type extender struct {
	follower
	risks     risks
	code      *surveyor
	others    *relocator
	relocated map[[2]uint32]*crossing // by slot and time
	// Reading code is slow, so only the slots that many stacks come to are looked into.
	crossings map[uint32]*crossing // nil where there is no single way across
	rivalled  map[uint32]bool      // the code allows a caller that no sample shows there
	wanted    []doubt              // slots that are in neither
	price     float32              // how many true frames make up for one false stack

	// The latest result, which the next stack often shares.
	done  uint32 // the view, plus one
	outer []uint32
	sps   []uint32  // of outer
	risk  []float32 // that any frame so far is false
	root  int       // how many frames it takes to reach a root, or 0
	keep  int
}

// A doubt is a sighting whose caller only the code can tell, or vouch for.
type doubt struct {
	sighting uint32
	gap      bool
}

// A crossing is a way from a slot to a known frame, its anchor.
type crossing struct {
	sites  []uint32
	sps    []uint32
	anchor uint32
	risks  []float32 // that a site or an earlier one is false; none if the code allows no other
	ends   bool      // there is no anchor
}

func (c *crossing) risk() float32 {
	if len(c.risks) == 0 {
		return 0
	}
	return c.risks[len(c.risks)-1]
}

func newExtender(s *Stitcher) *extender {
	x := newIndex(s)
	e := &extender{follower: follower{index: x}, code: newSurveyor(x), crossings: map[uint32]*crossing{}, rivalled: map[uint32]bool{}}
	e.others = newRelocator(e.code)
	e.relocated = map[[2]uint32]*crossing{}
	e.risks.learn(x.trials())
	var views []uint32
	for i := range min(surveyed, len(s.cuts)) {
		views = append(views, s.cuts[i*len(s.cuts)/min(surveyed, len(s.cuts))])
	}
	for range maxSurveys {
		if !e.survey(views) {
			break
		}
	}
	e.setPrice(views)
	return e
}

// survey reads the code where several of some views need it, and reports whether any did.
func (e *extender) survey(views []uint32) (changed bool) {
	enough := max(2, len(views)/200)
	demand := map[uint32]int{}
	var doubts []doubt
	for _, view := range views {
		e.extend(view)
		for _, d := range e.wanted {
			demand[e.slotOf[d.sighting]]++
			if demand[e.slotOf[d.sighting]] == enough {
				doubts = append(doubts, d)
			}
		}
	}
	slices.SortStableFunc(doubts, func(a, b doubt) int { return cmp.Compare(demand[e.slotOf[b.sighting]], demand[e.slotOf[a.sighting]]) })
	for _, d := range doubts {
		slot := e.slotOf[d.sighting]
		if !d.gap {
			e.rivalled[slot] = e.code.hasRival(d.sighting)
			continue
		}
		e.crossings[slot] = e.code.cross(d.sighting)
		if e.crossings[slot] == nil {
			e.crossings[slot] = e.code.climb(d.sighting)
		}
		if e.crossings[slot] != nil && demand[slot] > len(views)/10 {
			return true // what lies beyond it comes before the lesser gaps
		}
		changed = changed || e.crossings[slot] != nil
	}
	return changed
}

// setPrice finds the lowest price at which the expected share of false stacks is allowed.
func (e *extender) setPrice(views []uint32) {
	var risks [][]float32
	for _, view := range views {
		e.extend(view)
		risks = append(risks, slices.Clone(e.risk))
	}
	var samples float32
	for _, t := range e.threads {
		if t.needy {
			samples += float32(t.samples)
		}
	}
	const lowest, highest = 150, 1000
	for e.price = lowest; e.price < highest; e.price *= 1.15 {
		var wrong float32
		for _, risk := range risks {
			if n := e.worthKeeping(risk); n > 0 {
				wrong += risk[n-1]
			}
		}
		if wrong/float32(len(views))*float32(len(e.cuts)) <= allowed*samples {
			return
		}
	}
}

// worthKeeping returns how many frames give the most for their risk.
func (e *extender) worthKeeping(risk []float32) (keep int) {
	const tooRisky = 0.5
	var best float32
	for i, r := range risk {
		if worth := float32(i+1) - e.price*r; worth > best && r < tooRisky {
			best = worth
			keep = i + 1
		}
	}
	return keep
}

// extension returns the frames to add to a view, which are valid until the next call, and whether they reach a root.
func (e *extender) extension(view uint32) (outer []uint32, whole bool) {
	if e.done != view+1 {
		e.extend(view)
		e.done = view + 1
		e.keep = e.worthKeeping(e.risk)
	}
	return e.outer[:e.keep], e.root > 0 && e.keep >= e.root
}

// extend goes outwards from a view as far as there is evidence.
func (e *extender) extend(view uint32) {
	e.outer = e.outer[:0]
	e.sps = e.sps[:0]
	e.risk = e.risk[:0]
	e.wanted = e.wanted[:0]
	e.root = 0
	e.done = 0
	v := &e.views[view]
	if v.from == v.to {
		return
	}
	e.start(v.to - 1)
	var risk float32
	var shift uint32 // from the addresses of the samples being followed to the view's
	crossed := false
	for len(e.outer) < maxFrames && risk < 0.5 {
		from, slot, first := e.at, e.slot, len(e.outer) == 0
		if found, ok := e.step(); ok {
			// Samples that did something else in this frame cannot speak for callers that only ever do this.
			if (crossed || first && e.like.sites == 0) && e.isRivalled(from) {
				return
			}
			if int32(e.sightings[e.at].sp-e.sightings[from].sp) < 0 {
				return
			}
			risk += e.riskOf(&found, slot)
			e.outer = append(e.outer, e.code.siteOf(e.at, e.unsure))
			e.sps = append(e.sps, e.sightings[e.at].sp+shift)
		} else {
			c := e.crossing(from, slot)
			if c == nil {
				return
			}
			crossed = true
			for _, r := range c.risks {
				e.risk = append(e.risk, risk+r)
			}
			risk += c.risk()
			e.outer = append(e.outer, c.sites...)
			for _, sp := range c.sps {
				e.sps = append(e.sps, sp+shift)
			}
			if c.ends {
				return
			}
			e.jump(e.example[c.anchor], likeness{})
			shift = e.sps[len(e.sps)-1] - e.sightings[e.at].sp
		}
		for len(e.risk) < len(e.outer) {
			e.risk = append(e.risk, risk)
		}
		if e.root == 0 && e.atRoot() {
			e.root = len(e.outer)
		}
	}
}

// riskOf returns the risk of the step just taken from a slot. It is small where neither samples nor the code know another caller.
func (e *extender) riskOf(found *evidence, slot uint32) float32 {
	const vouched = 0.0005
	if rivalled, read := e.rivalled[slot]; read && !rivalled && e.unanimous {
		return min(e.risks.of(found), vouched)
	}
	return e.risks.of(found)
}

// crossing returns the way across a gap, by the code or else by other depths, or nil.
func (e *extender) crossing(sighting, slot uint32) *crossing {
	const safe = 0.02
	c, surveyed := e.crossings[slot]
	if c == nil {
		c = e.relocate(sighting)
	}
	if !surveyed && e.root == 0 && (c == nil || c.ends || c.risk() > safe) {
		e.wanted = append(e.wanted, doubt{sighting, true})
	}
	return c
}

func (e *extender) relocate(sighting uint32) *crossing {
	when := e.when[e.view] | 3 // so that neighbours share the answer
	key := [2]uint32{e.slotOf[sighting], when}
	c, known := e.relocated[key]
	if !known {
		c = e.others.cross(sighting, when)
		e.relocated[key] = c
	}
	return c
}

// atRoot reports whether the current frame ends a whole stack, or is the main or the thread's entry of one.
func (e *extender) atRoot() bool {
	const startUpFrames = 6
	v := e.viewOf(e.at)
	if !v.whole || v.to-e.at > startUpFrames {
		return false
	}
	return e.at+1 == v.to || e.sites.Entry(e.sightings[e.at].site).Rule.Marks&rules.Root != 0
}

func (e *extender) isRivalled(sighting uint32) bool {
	rivalled, known := e.rivalled[e.slotOf[sighting]]
	if !known {
		e.wanted = append(e.wanted, doubt{sighting, false})
	}
	return rivalled
}
