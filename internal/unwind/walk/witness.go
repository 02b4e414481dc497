package walk

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
)

// Witnesses says what frames show of their modules' code, for one goroutine.
type Witnesses struct {
	sites  *Sites
	calls  *reach.Checker
	shapes *shape.Shapes
}

// NewWitnesses returns a Witnesses for the stacks of any recording.
func (s *Sites) NewWitnesses() *Witnesses {
	return &Witnesses{s, reach.NewChecker(s.Table, &s.graph), shape.New(s.Table, arch.Of(frame.UnknownArch))}
}

// At returns what the i-th frame of a stack shows, if it shows anything.
func (w *Witnesses) At(stack []uint32, i int, end frame.End) (fit.Witness, bool) {
	site := w.sites.At(stack[i])
	if site.Kind == Exact {
		// A plain chain goes wrong without any help from the file.
		misled := i == len(stack)-1 && end == frame.Corrupt && w.sites.Method != Chain
		return fit.Witness{Offset: site.Offset, Misled: misled}, true
	}
	kind := fit.Returned
	if end == frame.NoFramePointer {
		kind = fit.Dropped
	}
	witness, ok := w.sites.ReturnWitness(stack[i], kind)
	if !ok || i == 0 {
		return fit.Witness{}, false
	}
	// A chain that nothing checked can hold any pointer to code.
	callee := w.sites.Entry(stack[i-1])
	calleeModule := w.sites.At(stack[i-1]).Module
	if calleeModule.IsJIT() || w.sites.Method == Chain && w.shapes.OfEntry(callee) != shape.Framed {
		return fit.Witness{}, false
	}
	witness.Misled = calleeModule == site.Module && w.calls.Reach(w.sites.Entry(stack[i]), stack[i-1]) == reach.Cannot
	return witness, true
}

// ReturnWitness returns a site as a witness, if it is a return address that must follow a call.
func (s *Sites) ReturnWitness(id uint32, kind fit.Kind) (fit.Witness, bool) {
	// Signal trampolines and the roots of threads are returned to without one.
	site, rule := s.At(id), &s.Entry(id).Rule
	if site.Kind != Return || site.Shift != 0 || rule.Signal() || rule.End() == frame.Root {
		return fit.Witness{}, false
	}
	return fit.Witness{Offset: site.Offset + site.Module.Binary().Arch.ABI().CallOffset(), Kind: kind}, true
}
