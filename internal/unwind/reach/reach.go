// Package reach says what a call site can reach. A stack is littered with the return
// addresses of calls that are over, and this is how they are told from true callers.
package reach

import (
	"debug/elf"
	"slices"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// A Verdict is how surely a return address leads back from a function.
type Verdict uint8

// The verdicts.
const (
	Cannot Verdict = iota
	May            // its call goes through a pointer, or to code that we cannot see
	Does           // its call names the function, or some import if the function's binary is missing
)

// A Checker judges pairs of sites, for one goroutine.
type Checker struct {
	table    *sites.Table
	graph    *Graph
	verdicts map[pair]Verdict
	possible map[pair]bool
	callers  sites.Memo[*dwarfunwind.Entry] // the latest that CanBeCaller accepted
}

type pair struct{ caller, callee uint32 }

// NewChecker returns a checker of a table's sites.
func NewChecker(table *sites.Table, graph *Graph) *Checker {
	return &Checker{table: table, graph: graph, verdicts: map[pair]Verdict{}, possible: map[pair]bool{}}
}

// Reach says whether the call before a return address could have reached a site's function.
func (c *Checker) Reach(caller *dwarfunwind.Entry, callee uint32) Verdict {
	key := pair{caller.ID, callee}
	verdict, known := c.verdicts[key]
	if known {
		return verdict
	}
	if site := c.table.At(caller.ID); caller.Rule.Signal() || site.Module.IsSigpage() {
		verdict = May // any function can be a handler
	} else {
		site.Inspect(func(from *place.Place) { verdict = c.judge(from, c.table.At(callee)) })
	}
	c.verdicts[key] = verdict
	return verdict
}

func (c *Checker) judge(from *place.Place, callee place.Site) Verdict {
	call, ok := from.Code.CallBefore(from.PC)
	_, viaPLT := from.Stub(call.Target)
	imported := call.Indirect || viaPLT
	p, end := callee.Place()
	switch {
	case !ok:
		return Cannot
	case ByPointer(from.Binary, call):
		return May
	case end != frame.Continue: // its binary is missing, so any call out of this one will do
		if imported && callee.Module.IsFile() {
			return Does
		}
		return Cannot
	}
	to, bounded := p.Range()
	if bounded && c.graph.Reaches(from.Binary, call, to) {
		return Does
	}
	if !bounded && (imported || from.Binary == p.Binary && flowsTo(call.Target, &p)) || c.graph.jumpsAnywhere(from.Binary, call) {
		return May
	}
	return Cannot
}

// flowsTo judges a call to stripped code, whose functions' bounds are unknown:
// there must be a way from the call's target to the place.
func flowsTo(target uint64, p *place.Place) bool {
	const largest = 64 << 10
	if p.Addr-target >= largest {
		return false
	}
	built, _ := p.Code.FromEntry(target|p.Mode(), target+largest, p.PC)
	return built.Reached
}

// FollowsCall reports whether a site can be a return address, as far as its code shows.
func (c *Checker) FollowsCall(e *dwarfunwind.Entry) bool {
	if e.Rule.Marks&rules.ByChain != 0 {
		return true // generated code shows nothing
	}
	const yes, no = 1, 2
	slot := c.table.AfterCall.Slot(e.ID)
	if known := slot.Load(); known != 0 {
		return known == yes
	}
	answer := uint32(yes)
	if e.Rule.End() != frame.Root && !e.Rule.Signal() {
		c.table.At(e.ID).Inspect(func(p *place.Place) {
			if _, afterCall := p.Code.CallBefore(p.PC); p.Kind == place.Return && (!afterCall || !p.File.IsCode(p.Addr)) {
				answer = no
			}
		})
	}
	slot.Store(answer)
	return answer == yes
}

// CanBeCaller checks a step that was inferred from instructions. If that went wrong, it
// has most likely found the return address of a call that is over, and that went elsewhere.
// Unlike Reach, it refuses only what the code disproves.
func (c *Checker) CanBeCaller(caller *dwarfunwind.Entry, callee uint32) bool {
	if *c.callers.Slot(callee) == caller {
		return true
	}
	key := pair{caller.ID, callee}
	can, known := c.possible[key]
	if !known {
		can = c.FollowsCall(caller)
		if can && !caller.Rule.Signal() {
			c.table.At(caller.ID).Inspect(func(from *place.Place) {
				c.table.At(callee).Inspect(func(to *place.Place) { can = !callAvoids(from, to) })
			})
		}
		c.possible[key] = can
	}
	if can {
		*c.callers.Slot(callee) = caller
	}
	return can
}

// callAvoids reports whether the code proves that the call before a return address does not lead to a place.
func callAvoids(from, to *place.Place) bool {
	call, ok := from.Code.CallBefore(from.PC)
	if !ok || from.Kind != place.Return {
		return false
	}
	slot := call.Target
	switch stub, viaPLT := from.Stub(call.Target); {
	case viaPLT:
		slot = stub.Slot
	case !call.Indirect && from.Binary == to.Binary:
		return entryAvoids(call.Entry, to)
	case !call.Indirect:
		return from.Code.Avoids(call.Entry, 0)
	}
	name, _ := from.Import(slot)
	name = unversioned(name)
	if len(name) == 0 {
		return false
	}
	exports := to.Exports(name)
	return len(exports) > 0 && !slices.ContainsFunc(exports, func(s elffile.Symbol) bool {
		return s.Type == elf.STT_GNU_IFUNC || !entryAvoids(to.WithMode(s.Start), to)
	})
}

// entryAvoids reports whether a call of an address in a place's binary cannot lead to that place.
func entryAvoids(entry uint64, p *place.Place) bool {
	if f, ok := p.Range(); ok && f.Holds(p.Binary, entry) {
		return false
	}
	return p.Code.Avoids(entry, p.Instruction())
}
