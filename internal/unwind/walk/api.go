package walk

import (
	"iter"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Options are a walker's settings.
type Options struct{ Scan, NoKernel bool }

// New returns a walker for a recording whose kernel has the given architecture.
func New(sites *Sites, kernel frame.Arch, opts Options) *Walker {
	w := sites.NewWalker(kernel)
	w.Scan, w.NoKernel = opts.Scan, opts.NoKernel
	return w
}

// A Sample is a decoded sample.
type Sample struct {
	perfdata.Sample
	Copy    frame.Stack
	HasCopy bool
	in      *Input
	kernel  frame.Arch
}

// Registers returns the sample's user registers and their architecture.
func (s *Sample) Registers() (arch frame.Arch, regs frame.Regs) {
	arch = s.UserRegs(s.kernel, &regs)
	return arch, regs
}

// A Stack is the result of a walk.
type Stack struct {
	Outcome
	Sites []uint32
}

// Origin says how a frame was found.
type Origin uint8

// The origins.
const (
	Recorded Origin = iota
	Unwound
	Guessed
	PassedOver
	Skipped
)

// A Frame is a site and its registers.
type Frame struct {
	Site   uint32
	Origin Origin
	Core   frame.Core
}

// A Trace is a Stack whose frames carry their registers.
type Trace struct {
	Outcome
	Frames  []Frame
	Strayed bool
}

// Stepped reports whether each user frame comes from a step through the copy.
func (t *Trace) Stepped() bool {
	return !slices.ContainsFunc(t.Frames[t.User:], func(f Frame) bool { return f.Origin == Recorded || f.Origin == Skipped })
}

// Samples decodes inputs in order.
func (w *Walker) Samples(n int, input func(int) *Input) iter.Seq2[int, *Sample] {
	return func(yield func(int, *Sample) bool) {
		for i := 0; i < n && yield(i, w.Decode(input(i))); i++ {
		}
	}
}

// Decode decodes one sample.
func (w *Walker) Decode(in *Input) *Sample {
	w.Load(in)
	w.decoded = Sample{w.Sample, w.Stack, w.hasCopy, in, w.kernel}
	if wait, ok := w.Sample.OffCPU(); ok && in.Record.Event.IsOffCPU() {
		w.decoded.Period = wait.Nanoseconds
	}
	return &w.decoded
}

// Walk walks a sample.
func (w *Walker) Walk(s *Sample) Stack {
	w.Load(s.in)
	w.Stack = s.Copy
	for w.end = w.start(); w.end == frame.Continue; {
		w.end = w.advance()
	}
	return Stack{w.Outcome(), w.Frames}
}

// Trace walks a sample and keeps the registers.
func (w *Walker) Trace(s *Sample) Trace {
	w.Track = true
	defer func() { w.Track = false }()
	return w.trace(w.Walk(s).Outcome)
}

// TraceChain follows the plain frame-pointer chain in the copy.
func (w *Walker) TraceChain(*Sample) Trace {
	w.Track = true
	defer func() { w.Track = false }()
	return w.trace(w.Unwind(Chain))
}

func (w *Walker) trace(outcome Outcome) Trace {
	t, steps := Trace{Outcome: outcome, Strayed: w.Strayed()}, w.Steps
	for i, id := range w.Frames {
		f := Frame{Site: id}
		if i >= outcome.User && len(steps) > 0 && steps[0].Site == id {
			f.Core, f.Origin = steps[0].Core, Unwound
			if steps[0].Gap {
				f.Origin = PassedOver
			} else if steps[0].Scanned {
				f.Origin = Guessed
			}
			steps = steps[1:]
		} else if i > outcome.User && len(w.Steps) > 0 {
			f.Origin = Skipped
		}
		t.Frames = append(t.Frames, f)
	}
	return t
}

// IsFramed reports whether the frame pointer at a site points at that frame's own record.
func (w *Walker) IsFramed(id uint32) bool { return w.Shape(id) == Framed }

// Witnesses says what frames show of their modules' code.
type Witnesses struct{ w *Walker }

// NewWitnesses returns a Witnesses for one goroutine.
func (s *Sites) NewWitnesses() *Witnesses { return &Witnesses{s.NewWalker(frame.UnknownArch)} }

// At returns what the i-th frame of a stack shows.
func (w *Witnesses) At(frames []uint32, i int, end frame.End) (module.Witness, bool) {
	return w.w.Witness(frames, i, end)
}
