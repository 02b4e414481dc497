package walk

import (
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/unwind/chain"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/jitframe"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/scan"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
	"github.com/perfunwind/perfunwind/internal/unwind/step"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Options are a walker's settings.
type Options struct {
	Scan     bool // guess where nothing else gives the next frame
	NoKernel bool
}

// A Walker walks samples for one goroutine. Once its caches are warm it does not allocate.
type Walker struct {
	table    *sites.Table
	kernel   *arch.CPU
	noKernel bool

	locator    *sites.Locator
	shapes     *shape.Shapes
	chains     *chain.Follower
	stepper    step.Stepper
	prefetcher prefetcher

	// The buffers of what it returns.
	samples                 [decodeAhead + 1]Sample
	list                    *frames.List // the one in use
	walked, traced, chained frames.List
}

// New returns a walker for a recording whose kernel has the given architecture.
func New(s *Sites, kernel frame.Arch, opts Options) *Walker {
	cpu := arch.Of(kernel)
	locator := sites.NewLocator(s.Table)
	rows := sites.NewRows(s.Table)
	calls := reach.NewChecker(s.Table, &s.graph)
	shapes := shape.New(s.Table, cpu)
	generated := jitframe.New(s.Table, locator, &s.graph, calls)
	w := &Walker{
		table: s.Table, kernel: cpu, noKernel: opts.NoKernel, locator: locator, shapes: shapes,
		chains:     chain.New(s.Table, locator, &s.graph, &s.repairs, calls, shapes, generated),
		stepper:    step.Stepper{Table: s.Table, Locator: locator, Rows: rows, Calls: calls, Shapes: shapes, JIT: generated},
		prefetcher: prefetcher{locator: locator},
	}
	if opts.Scan {
		w.stepper.Scanner = scan.New(s.Table, locator, rows, calls, shapes)
	}
	return w
}

// Decode returns the sample of an input. It is valid until the next is decoded, if the input stays in place.
func (w *Walker) Decode(in *Input) *Sample {
	w.samples[0].Decode(in, w.kernel)
	return &w.samples[0]
}

// Walk returns a sample's stack, which is valid until the next Walk.
func (w *Walker) Walk(s *Sample) Stack {
	w.list = &w.walked
	w.list.Reset(false)
	outcome := w.walk(s)
	return Stack{outcome, w.list.Sites}
}

// Trace is a Walk that keeps each frame's registers. Its result is valid until the next Trace.
func (w *Walker) Trace(s *Sample) Trace {
	w.list = &w.traced
	w.list.Reset(true)
	outcome := w.walk(s)
	return Trace{Outcome: outcome, Frames: w.list.Frames()}
}

// TraceChain is Trace by the plain frame-pointer chain, whatever the method of the sites.
// The sample must have a copy. The result is valid until the next TraceChain.
func (w *Walker) TraceChain(s *Sample) Trace {
	w.list = &w.chained
	w.list.Reset(true)
	w.locator.Use(s)
	w.kernelFrames(s, s.Chains(s.Mode).Kernel)
	end, strayed := w.chains.Plain(s, w.list)
	outcome := w.finish(s, end, 0)
	return Trace{outcome, w.list.Frames(), strayed}
}

// IsFramed reports whether the frame pointer at a site points at that frame's own record.
func (w *Walker) IsFramed(id uint32) bool { return w.shapes.OfEntry(w.table.Entry(id)) == shape.Framed }

// walk fills the list from the best source of frames that a sample has.
func (w *Walker) walk(s *Sample) Outcome {
	if s.Damaged {
		return Outcome{End: frame.BadSample}
	}
	w.locator.Use(s)
	if s.Mode == perfdata.User && len(s.Callchain) == 0 && s.HasCopy {
		return w.walkCopy(s) // the common case, which needs none of the rest
	}
	if s.Mode.IsGuest() || s.Mode == perfdata.Hypervisor {
		// The registers and the user chain are those of the host's process.
		w.list.PushID(w.table.Guest())
		return Outcome{End: frame.Root, User: 1}
	}
	chains := s.Chains(s.Mode)
	if chains.Deferred {
		chains.User = s.Input.UserChain
	}
	w.kernelFrames(s, chains.Kernel)
	if s.HasCopy && (len(s.Stack) > 0 || chains.User.Len() < 2) {
		return w.walkCopy(s)
	}
	return w.finish(s, w.withoutCopy(s, &chains), 0)
}

func (w *Walker) kernelFrames(s *Sample, addrs perfdata.Words) {
	if !w.noKernel {
		w.chains.Kernel(s, addrs, w.list)
	}
	w.list.User = len(w.list.Sites)
}

func (w *Walker) walkCopy(s *Sample) Outcome {
	if w.table.Method == Chain {
		end, _ := w.chains.Plain(s, w.list)
		return w.finish(s, end, 0)
	}
	result := w.stepper.Walk(s, w.list)
	w.prefetcher.learn(s, result, w.list.Depth())
	if result.Guessed {
		return w.finish(s, result.End, Scanned)
	}
	return w.finish(s, result.End, 0)
}

// withoutCopy appends the user frames that the kernel or the CPU recorded.
func (w *Walker) withoutCopy(s *Sample, chains *perfdata.Chains) frame.End {
	event, inKernel := s.Input.Record.Event, s.Mode == perfdata.Kernel
	hasLeaf := !inKernel && event.Has(perfdata.SampleIP)
	switch {
	case event.LBRStacks && (!inKernel || chains.User.Len() > 0):
		return w.chains.Branches(s, chains.User, w.list)
	case chains.User.Len() > 0:
		return w.explainChain(w.chains.Recorded(s, *chains, w.list))
	case w.kernel.Arch == frame.UnknownArch && s.HasUserRegs() && event.Has(perfdata.SampleStackUser):
		if hasLeaf {
			w.markUnmapped(s, w.chains.Leaf(s.IP, w.list))
		}
		return frame.OtherArch
	case hasLeaf:
		return w.chains.Leaf(s.IP, w.list)
	case !inKernel || chains.Deferred || chains.Kernel.Len() == 0 ||
		!event.UserChains && (s.HasUserRegs() || !event.Has(perfdata.SampleRegsUser)):
		return frame.NoCallGraph
	case chains.Kernel.Len() >= fpwalk.Limit(event):
		return frame.ChainLimit
	}
	return frame.Root // a kernel thread, or a task that is giving up its memory
}

// explainChain corrects the reason for the end of a chain in code that we cannot read, which may well keep frame pointers.
func (w *Walker) explainChain(end frame.End) frame.End {
	if w.kernel.Arch != frame.UnknownArch || end != frame.NoFramePointer {
		return end
	}
	if b := w.table.At(w.list.Last()).Module.Binary(); b != nil && b.Arch == frame.UnknownArch {
		return frame.OtherArch
	}
	return end
}

// markUnmapped gives a frame to a sampled address that is in no mapping. After an
// exec, the registers point into the old program for a while: that is no frame.
func (w *Walker) markUnmapped(s *Sample, end frame.End) {
	if end == frame.Unmapped && w.list.Depth() == 0 && !s.InKernel() {
		w.list.PushID(w.table.Unmapped())
	}
}

func (w *Walker) finish(s *Sample, end frame.End, guess Guess) Outcome {
	w.markUnmapped(s, end)
	if w.list.Complete() {
		end = frame.Root
	}
	return Outcome{End: end, Guess: guess, User: w.list.User}
}
