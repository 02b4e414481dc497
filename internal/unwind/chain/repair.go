package chain

import (
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// A repairer names the callers that chains skip.
type repairer struct {
	table     *sites.Table
	graph     *reach.Graph
	numbers   map[place.Range]uint32 // of functions, from 1
	functions sites.Memo[uint32]     // each site's number
	repairs   map[gap]uint32
}

// A gap lies between a function, by its number, and a return address.
type gap struct{ function, above uint32 }

// skipped returns the caller that a chain skipped between a frame with no record and the next return address.
func (r *repairer) skipped(below, above uint32, shapes *shape.Shapes) uint32 {
	key := gap{r.function(below), above}
	id, known := r.repairs[key]
	if known {
		return id
	}
	id = r.table.Missing
	if shapes.Of(below) != shape.Signal {
		r.table.At(below).Inspect(func(callee *place.Place) {
			r.table.At(above).Inspect(func(outer *place.Place) {
				if site, ok := r.between(callee, outer); ok {
					id = r.table.Intern(site).ID
				}
			})
		})
	}
	r.repairs[key] = id
	return id
}

// function returns the same number for all sites of a function, and for all that are in none.
func (r *repairer) function(id uint32) uint32 {
	number := r.functions.Slot(id)
	if *number == 0 {
		var f place.Range
		r.table.At(id).Inspect(func(p *place.Place) { f, _ = p.Range() })
		if r.numbers[f] == 0 {
			r.numbers[f] = uint32(len(r.numbers) + 1)
		}
		*number = r.numbers[f]
	}
	return *number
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
