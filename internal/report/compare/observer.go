package compare

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Note is the two walks of a sample, and how they compare.
type Note struct {
	walks [2]walked // by series
	finding
	chain []uint32 // holds the sites of the FP walk, if it has its own
}

type walked struct {
	sites []uint32
	end   frame.End
	hash  uint64
}

func newWalked(sites []uint32, end frame.End) walked { return walked{sites, end, stacks.Hash(sites)} }

// A finding is a sample's class and, if that blames a frame, which and why.
type finding struct {
	class   class
	cause   walk.Cause
	culprit uint32
}

// facts is what an observer has found out about a site.
type facts struct {
	walk.Traits
	cause               walk.Cause
	framed              bool
	hasTraits, hasCause bool
}

// An observer compares samples on one goroutine.
type observer struct {
	sites     *walk.Sites
	facts     []facts // by site id
	judgement judgement
}

func (o *observer) factsOf(id uint32) *facts {
	if int(id) >= len(o.facts) {
		o.facts = append(o.facts, make([]facts, int(id)+1-len(o.facts))...)
	}
	f := &o.facts[id]
	if !f.hasTraits {
		f.Traits = o.sites.Traits(id)
		f.hasTraits = true
	}
	return f
}

func (o *observer) observe(s *pipeline.Sample, w pipeline.Walk, note *Note) {
	steps := w.Frames[w.User:]
	if !w.Decoded.HasCopy || !allUnwound(steps) {
		only := walked{s.Stack, s.End, s.Hash}
		note.walks = [2]walked{only, only}
		note.finding = finding{class: unknown}
		return
	}
	chain := w.Walker.TraceChain(w.Decoded)
	p := pair{dwarf: steps, dwarfEnd: w.End, fp: chain.Frames[chain.User:], fpEnd: chain.End, leftCode: chain.Strayed}
	p.root, p.inferred = o.findRoot(steps, w.End)
	j := &o.judgement
	p.judge(j)

	dwarf := s.Stack
	if p.root >= 0 {
		dwarf = dwarf[:w.User+p.root+1]
	}
	note.walks[seriesDWARF] = newWalked(dwarf, w.End)
	fpEnd := chain.End
	if j.class == same || j.fp < len(p.fp) {
		fpEnd = frame.Root
	}
	note.chain = pipeline.AppendSites(note.chain[:0], chain.Frames[:chain.User+j.fp])
	note.walks[seriesFP] = newWalked(note.chain, fpEnd)
	note.finding = finding{class: j.class}
	if j.class.blames() {
		note.culprit, note.cause = o.culprit(w.Walker, j.gaps)
	}
}

// allUnwound reports whether there are frames, and each has its registers.
func allUnwound(frames []walk.Frame) bool {
	for i := range frames {
		if frames[i].Origin != walk.Unwound {
			return false
		}
	}
	return len(frames) > 0
}

// findRoot returns the index of a complete stack's innermost root, or -1, and whether tables alone would have stopped before it.
func (o *observer) findRoot(steps []walk.Frame, end frame.End) (root int, inferred bool) {
	for i := range steps {
		f := o.factsOf(steps[i].Site)
		if f.Root && end == frame.Root {
			return i, inferred
		}
		inferred = inferred || f.Inferred
	}
	return -1, inferred
}

// culprit picks the frame to blame. Code that was built without frame pointers
// comes before a leaf or a prologue, since it is what a rebuild will mend.
func (o *observer) culprit(walker *walk.Walker, gaps [][]walk.Frame) (site uint32, cause walk.Cause) {
	for i, gap := range gaps {
		for j, step := range gap {
			f := o.factsOf(step.Site)
			if !f.hasCause {
				f.hasCause = true
				f.framed = walker.IsFramed(step.Site)
				if !f.framed {
					f.cause = o.sites.Cause(step.Site)
				}
			}
			// A leaf shows how it was built if it has put something else in the register.
			caller := gap[:j+2][j+1]
			if f.cause == walk.NoFramePointers || f.cause == walk.FramelessLeaf && caller.Core.FP != step.Core.FP {
				return step.Site, walk.NoFramePointers
			}
			if i+j == 0 {
				site = step.Site
				cause = f.cause
			}
			if f.framed {
				break
			}
		}
	}
	return site, cause
}
