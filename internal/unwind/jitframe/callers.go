// Package jitframe finds the callers of generated code.
//
// Code that builds no frame record leaves the frame pointer at its caller's, so a chain skips
// that caller. Its instructions are mostly not to be had, so the evidence is in what lies around it.
package jitframe

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// Callers judges the frames of generated code, for one goroutine.
type Callers struct {
	table   *sites.Table
	locator *sites.Locator
	graph   *reach.Graph
	calls   *reach.Checker

	positions sites.Memo[position]
	skipped   map[uint32]skip
	replaced  *dwarfunwind.Entry // in a chain, the frame after a replacement
}

// New returns a Callers for the samples that a locator is used for.
func New(table *sites.Table, locator *sites.Locator, graph *reach.Graph, calls *reach.Checker) *Callers {
	return &Callers{table: table, locator: locator, graph: graph, calls: calls, skipped: map[uint32]skip{}}
}

// IsGenerated reports whether a site is in JIT code.
func (c *Callers) IsGenerated(e *dwarfunwind.Entry) bool {
	return e.Rule.Marks&rules.ByChain != 0 || e.Rule.Marks&rules.Inferred != 0 && c.table.At(e.ID).Module.IsJIT()
}

// Between returns the caller that the kernel's chain skipped between JIT code and the next return address, if it skipped one.
func (c *Callers) Between(below, above *dwarfunwind.Entry, innermost bool) (uint32, bool) {
	wasReplaced := !innermost && below == c.replaced
	c.replaced = nil
	if c.isReplacement(below.ID) {
		c.replaced = above
	}
	if s := c.skipBefore(above); s.proved {
		return s.site, true
	}
	return c.table.Missing, wasReplaced || below.Rule.End() == frame.Continue || innermost && c.position(below.ID) == justEntered
}

// A position is what the runtime's name for a frame's code shows of its frame.
type position uint8

const (
	unasked     position = iota
	anywhere             // nothing is known
	justEntered          // nothing has been pushed since the call
	inV8                 // past the start of a function of V8's
	optimized            // past the start of a method that .NET optimized
	replacement          // in code that took over a running .NET method
)

func (c *Callers) position(id uint32) position {
	answer := c.positions.Slot(id)
	if *answer != unasked {
		return *answer
	}
	site := c.table.At(id)
	switch label, atStart := site.Module.JITLabel(site.Offset); {
	case jit.IsReplacement(label):
		*answer = replacement
	case atStart, jit.IsJavaDispatch(label):
		*answer = justEntered
	case jit.IsV8(label):
		*answer = inV8
	case jit.IsOptimizedDotNet(label):
		*answer = optimized
	default:
		*answer = anywhere
	}
	return *answer
}

// A skip is a frame that must lie between any JIT code and a return address.
type skip struct {
	site   uint32
	proved bool
}

func (c *Callers) skipBefore(above *dwarfunwind.Entry) skip {
	if above.Rule.Marks&rules.ByChain != 0 {
		return skip{}
	}
	s, known := c.skipped[above.ID]
	if !known {
		c.table.At(above.ID).Inspect(func(p *place.Place) { s = c.calledInstead(p, above.Rule.Marks&rules.Root != 0) })
		c.skipped[above.ID] = s
	}
	return s
}

// calledInstead returns the function that a call entered, if that cannot have been JIT code.
func (c *Callers) calledInstead(p *place.Place, isRoot bool) skip {
	unnamed := skip{c.table.Missing, true}
	call, ok := p.Code.CallBefore(p.PC)
	if !ok {
		return skip{}
	}
	if reach.ByPointer(p.Binary, call) {
		if p.Module.IsLibc() && isRoot {
			return unnamed // main, or a thread's function
		}
		return skip{}
	}
	f, ok := reach.Destination(p.Binary, call)
	if _, viaPLT := p.Stub(call.Target); !ok && (viaPLT || call.Indirect) {
		return unnamed
	}
	if !ok || c.mayJumpToJIT(f, 0) {
		return skip{}
	}
	calls := c.graph.Calls(f, func(t insn.Transfer) bool { return reach.ByPointer(f.Binary, t) })
	site, ok := p.Caller(f.Start, calls)
	if !ok {
		return unnamed
	}
	return skip{c.table.Intern(site).ID, true}
}

// mayJumpToJIT reports whether a function can end in a tail call through a pointer.
func (c *Callers) mayJumpToJIT(f place.Range, hops int) bool {
	for _, t := range c.graph.Transfers(f) {
		if t.Kind != insn.Jump {
			continue
		}
		// A jump from within a frame is a switch, or leads to the function's cold part.
		if built, _ := f.Binary.Code.FromEntry(f.Start, f.End, t.Addr); built.Layout != nil {
			continue
		}
		next, ok := reach.Destination(f.Binary, t)
		if !ok || hops == reach.MaxTailCalls || c.mayJumpToJIT(next, hops+1) {
			return true
		}
	}
	return false
}
