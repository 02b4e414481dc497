package stitch

import (
	"cmp"
	"slices"
	"sort"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

const (
	// maxAnchors is how many known frames above a gap are searched from.
	maxAnchors = 16
	// maxWork bounds the time for all searches. It counts bytes decoded, and callWork for each call followed.
	maxWork, callWork = 3 << 20, 4
)

// A routine is a function as its code shows it.
type routine struct {
	place.Place // of its start
	place.Range
	calls   []insn.Transfer
	size    uint32 // from SP at its calls to its caller's SP, or 0 if that is not known
	callees []*callee
}

// A bridge is a way from a frame up to a known one: the callers between, and then the known one's function.
type bridge struct {
	callers []*routine
	anchor  uint32 // the slot
}

// A surveyor finds the callers that the code allows.
type surveyor struct {
	*index
	graph    reach.Graph
	routines map[place.Range]*routine
	callees  map[place.Range]*callee
	callers  map[*object.Binary]*reach.Callers
	byDepth  []uint32 // slot ids, by rising address
	work     int
}

func newSurveyor(x *index) *surveyor {
	s := &surveyor{
		index: x, routines: map[place.Range]*routine{}, callees: map[place.Range]*callee{},
		callers: map[*object.Binary]*reach.Callers{},
		byDepth: make([]uint32, len(x.slots)),
	}
	for id := range s.byDepth {
		s.byDepth[id] = uint32(id)
	}
	slices.SortFunc(s.byDepth, func(a, b uint32) int { return cmp.Or(cmp.Compare(x.slots[a].sp, x.slots[b].sp), cmp.Compare(a, b)) })
	return s
}

// routineAt returns the function that holds a place, or nil.
func (s *surveyor) routineAt(p *place.Place) *routine {
	bounds, ok := p.Range()
	if !ok {
		return nil
	}
	if r := s.routines[bounds]; r != nil {
		return r
	}
	r := &routine{Place: *p, Range: bounds}
	s.routines[bounds] = r
	s.work += int(bounds.End - bounds.Start)
	r.calls = s.graph.Calls(bounds, func(insn.Transfer) bool { return true })
	if len(r.calls) > 0 {
		r.size = r.sizeAt(r.calls[len(r.calls)/2])
	}
	return r
}

// neighbour returns the routine of another function in a routine's binary, or nil.
func (s *surveyor) neighbour(r *routine, f place.Range) *routine {
	p := r.Place
	p.Addr = f.Start &^ p.CPU.ABI.ModeBit
	p.PC = f.Start
	return s.routineAt(&p)
}

// above returns the slots whose stack pointer is at least sp, the lowest first.
func (s *surveyor) above(sp uint32) []uint32 {
	return s.byDepth[sort.Search(len(s.byDepth), func(i int) bool { return s.slots[s.byDepth[i]].sp >= sp }):]
}

func (s *surveyor) routineOf(sighting uint32) (r *routine) {
	s.sites.At(s.sightings[sighting].site).Inspect(func(p *place.Place) { r = s.routineAt(p) })
	return r
}

// sizeAt returns the size of the routine's frame during a call, or 0.
func (r *routine) sizeAt(call insn.Transfer) uint32 {
	p := r.Place
	p.Kind = place.Return
	p.PC = call.Next | p.Mode()
	p.Addr = p.PC - p.CPU.ABI.CallOffset()
	if cfa := rules.Best(&p).Row.CFA; cfa.How == dwarfunwind.IsReg && cfa.Reg == p.CPU.ABI.SP {
		return uint32(cfa.Offset)
	}
	// The table goes by the frame pointer, but the instructions show how far SP has moved.
	built, _ := p.Code.FromEntry(r.Start, r.End, call.Addr|p.Mode())
	return uint32(built.Size)
}

// A callee is a function that is not yet decoded, and the frame sizes that its table allows.
type callee struct {
	place.Range
	sizes []uint32 // nil if any may do
}

// calleesOf returns the functions of its own binary that a routine calls by name, and whose frames have a size.
func (s *surveyor) calleesOf(r *routine, size uint32) (found []*routine) {
	r.Module.Guard(func() {
		if r.callees == nil {
			r.callees = []*callee{}
			for _, call := range r.calls {
				if to, ok := reach.Destination(r.Range.Binary, call); ok && !slices.Contains(r.callees, s.callee(to)) {
					r.callees = append(r.callees, s.callee(to))
				}
			}
		}
		for _, c := range r.callees {
			if c.sizes != nil && !slices.Contains(c.sizes, size) {
				continue
			}
			if fits := s.neighbour(r, c.Range); fits != nil && fits.size == size {
				found = append(found, fits)
			}
		}
	})
	return found
}

// callee reads a function's table, which is many times quicker than decoding it.
func (s *surveyor) callee(f place.Range) *callee {
	if c := s.callees[f]; c != nil {
		return c
	}
	c := &callee{Range: f}
	s.callees[f] = c
	fde, _, ok := f.Binary.FDE(f.Start)
	if !ok {
		return c
	}
	for _, row := range fde.Rows() {
		if row.CFA.How != dwarfunwind.IsReg || row.CFA.Reg != f.Binary.Arch.ABI().SP {
			c.sizes = nil
			break
		}
		if size := uint32(row.CFA.Offset); !slices.Contains(c.sizes, size) {
			c.sizes = append(c.sizes, size)
		}
	}
	return c
}

// callsOf returns a routine's calls that name another. A call through a pointer fits too many functions to be evidence.
func (s *surveyor) callsOf(from, to *routine) (named []insn.Transfer) {
	s.work += callWork * len(from.calls)
	from.Module.Guard(func() {
		for _, call := range from.calls {
			if !reach.ByPointer(from.Range.Binary, call) && s.reaches(from, call, to) {
				named = append(named, call)
			}
		}
	})
	return named
}

// reaches is a Graph.Reaches that follows one tail call within a binary. More can fan out to thousands of functions.
func (s *surveyor) reaches(from *routine, call insn.Transfer, to *routine) bool {
	b := from.Range.Binary
	if b != to.Range.Binary {
		_, viaPLT := b.Stub(call.Target)
		return (viaPLT || call.Indirect) && s.graph.Reaches(b, call, to.Range)
	}
	entered, ok := reach.Destination(b, call)
	if !ok || entered.Start == to.Start {
		return ok
	}
	const largestWrapper = 512
	return entered.End-entered.Start <= largestWrapper && slices.ContainsFunc(s.graph.Transfers(entered), func(t insn.Transfer) bool {
		return t.Kind == insn.Jump && !t.Indirect && to.Holds(b, t.Target)
	})
}

// callerSP returns the stack pointer of a sighting's caller.
func (s *surveyor) callerSP(sighting uint32) (uint32, bool) {
	f, v := s.sightings[sighting], s.viewOf(sighting)
	if sighting+1 < v.to {
		return s.sightings[sighting+1].sp, true
	}
	var sp uint32
	var known bool
	s.sites.At(f.site).Inspect(func(p *place.Place) {
		cfa := rules.Best(p).Row.CFA
		base, ok := map[uint8]uint32{p.CPU.ABI.SP: f.sp, p.CPU.ABI.FP: v.fp}[cfa.Reg]
		sp = base + uint32(cfa.Offset)
		known = ok && cfa.How == dwarfunwind.IsReg
	})
	return sp, known
}

// bridges returns the ways in which known frames can have led to a sighting, through at most one unseen caller.
// A search that is cut short finds none.
func (s *surveyor) bridges(sighting uint32) []bridge {
	limit := min(s.work+maxWork/2, maxWork) // one search must not starve the rest
	if s.work > limit {
		return nil
	}
	callee := s.routineOf(sighting)
	sp, ok := s.callerSP(sighting)
	if callee == nil || !ok {
		return nil
	}
	var found []bridge
	anchors := 0
	for _, id := range s.above(sp) {
		if s.sites.At(s.sightings[s.example[id]].site).Kind != place.Return {
			continue
		}
		if s.slots[id].sp != sp {
			anchors++
		}
		if anchors > maxAnchors {
			break
		}
		r := s.routineOf(s.example[id])
		switch {
		case s.work > limit:
			return nil
		case r == nil:
		case s.slots[id].sp == sp:
			if len(s.callsOf(r, callee)) > 0 {
				found = append(found, bridge{[]*routine{r}, id})
			}
		default:
			for _, between := range s.calleesOf(r, s.slots[id].sp-sp) {
				if len(s.callsOf(between, callee)) > 0 {
					found = append(found, bridge{[]*routine{between, r}, id})
				}
			}
		}
	}
	return found
}

// cross returns the one way from a sighting to a known frame, or nil if there is none or several.
func (s *surveyor) cross(sighting uint32) *crossing {
	found := s.bridges(sighting)
	if len(found) == 0 {
		return nil
	}
	// The shortest comes first. Others may be the same one, run on through its known frame.
	way := found[0].callers
	for _, b := range found[1:] {
		if len(b.callers) < len(way) || !slices.Equal(b.callers[:len(way)], way) {
			return nil
		}
	}
	return s.crossingOf(found[0], sighting)
}

// hasRival reports whether a caller fits a sighting by name, and yet is never seen to call its slot.
func (s *surveyor) hasRival(sighting uint32) bool {
	seen := map[*routine]bool{}
	sites := map[uint32]bool{}
	for _, e := range s.in(s.slotOf[sighting]) {
		if !sites[e.caller] {
			sites[e.caller] = true
			seen[s.routineOf(e.sighting+1)] = true
		}
	}
	return slices.ContainsFunc(s.bridges(sighting), func(b bridge) bool { return !seen[b.callers[0]] })
}

// crossingOf returns the frames of a bridge from a sighting, or nil. Where a caller has several calls that fit, it is named as a whole.
func (s *surveyor) crossingOf(b bridge, sighting uint32) *crossing {
	callee := s.routineOf(sighting)
	sp, _ := s.callerSP(sighting)
	c := &crossing{anchor: b.anchor}
	for _, caller := range b.callers {
		calls := s.callsOf(caller, callee)
		site, ok := caller.Caller(caller.Start&^caller.CPU.ABI.ModeBit, calls)
		if !ok {
			return nil
		}
		c.sites = append(c.sites, s.sites.Intern(site).ID)
		c.sps = append(c.sps, sp)
		sp += caller.sizeAt(calls[0])
		callee = caller
	}
	return c
}

// siteOf returns a sighting's site, or its function as a whole.
func (s *surveyor) siteOf(sighting uint32, whole bool) uint32 {
	id := s.sightings[sighting].site
	if whole {
		return s.wholeFunction(id)
	}
	return id
}

// wholeFunction returns the site of the function that holds a site, or that site if none is known.
func (s *surveyor) wholeFunction(id uint32) uint32 {
	s.sites.At(id).Inspect(func(p *place.Place) {
		f, known := p.Function(p.Addr)
		if offset, ok := p.File.Offset(f.Start); ok && known {
			id = s.sites.Intern(place.Site{Module: p.Module, Offset: offset, Kind: place.Function}).ID
		}
	})
	return id
}
