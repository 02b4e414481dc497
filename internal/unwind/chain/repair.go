package chain

import (
	"sync"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// Repairs holds the callers that chains have been found to skip. The followers
// of a table share one. The zero value is ready to use.
type Repairs struct {
	skipped dwarfunwind.Cache // by the number of the function below the gap, and the site above it

	mu      sync.Mutex
	numbers map[place.Range]uint32 // of functions, from 1
}

func (r *Repairs) number(f place.Range) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.numbers == nil {
		r.numbers = map[place.Range]uint32{}
	}
	number := r.numbers[f]
	if number == 0 {
		number = uint32(len(r.numbers) + 1)
		r.numbers[f] = number
	}
	return number
}

// A repairer names the callers that chains skip.
type repairer struct {
	table *sites.Table
	graph *reach.Graph
	known *Repairs
}

// skipped returns the caller that a chain skipped between a frame with no record and the next return address.
func (r *repairer) skipped(below *dwarfunwind.Entry, above uint32, shapes *shape.Shapes) uint32 {
	id := r.table.Missing
	if below.Rule.Signal() && shapes.Of(below.ID) == shape.Signal {
		return id
	}
	gap := dwarfunwind.Key{Binary: r.function(below.ID), Offset: uint64(above)}
	if e := r.known.skipped.Get(gap); e != nil {
		return e.ID
	}
	r.table.At(below.ID).Inspect(func(callee *place.Place) {
		r.table.At(above).Inspect(func(outer *place.Place) {
			if site, ok := r.between(callee, outer); ok {
				id = r.table.Intern(site).ID
			}
		})
	})
	return r.known.skipped.Add(gap, dwarfunwind.Rule{}, id).ID
}

// function returns the same number for all sites of a function, and for all that are in none.
func (r *repairer) function(id uint32) uint32 {
	slot := r.table.Functions.Slot(id)
	number := slot.Load()
	if number == 0 {
		var f place.Range
		r.table.At(id).Inspect(func(p *place.Place) { f, _ = p.Range() })
		number = r.known.number(f)
		slot.Store(number)
	}
	return number
}

// between finds the skipped caller. It is the function that outer called, if
// that does call the callee: it may instead have jumped to one that did.
func (r *repairer) between(callee, outer *place.Place) (place.Site, bool) {
	to, ok := callee.Range()
	call, isCall := outer.Code.CallBefore(outer.PC)
	if !ok || !isCall {
		return place.Site{}, false
	}
	skipped, ok := reach.Destination(outer.Binary, call)
	if !ok {
		return place.Site{}, false
	}
	calls := r.graph.Calls(skipped, func(t insn.Transfer) bool { return r.graph.Reaches(skipped.Binary, t, to) })
	return outer.Caller(skipped.Start&^outer.Mode(), calls)
}
