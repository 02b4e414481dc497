package inspect

import (
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/report/advice"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Tracer is a sink that keeps the walk of one sample. It counts all others too,
// since only a whole reading shows which files and maps may be believed.
type Tracer struct {
	*tally.Tally
	number int64
	header pipeline.Header

	// Only the worker that meets the sample writes these, before Add sees it.
	sample *Sample
	frames []walk.Frame
	event  pipeline.EventKind

	stack *stacks.Stack // its entry in the tally
}

// NewTracer returns a tracer of the sample with a number, which passes all samples on to a tally that does not stitch.
func NewTracer(t *tally.Tally, number int64) *Tracer { return &Tracer{Tally: t, number: number} }

// Begin notes the header.
func (t *Tracer) Begin(h pipeline.Header) error {
	t.header = h
	return t.Tally.Begin(h)
}

func (t *Tracer) isTraced(s *pipeline.Sample) bool {
	return s.Number == t.number && s.Kind == pipeline.Sampled && !s.OnlyForWait
}

// NewObserver returns an observer that keeps the sample's registers and steps.
func (t *Tracer) NewObserver() pipeline.Observer[tally.StackPointers] {
	return func(s *pipeline.Sample, w pipeline.Walk, _ *tally.StackPointers) {
		if t.isTraced(s) {
			t.sample = newSample(s, w.Decoded, t.header.Arch())
			t.frames = slices.Clone(w.Frames)
			t.event = t.header.Kinds[s.Event.Index]
		}
	}
}

// Add counts samples.
func (t *Tracer) Add(samples []pipeline.Sample, notes []tally.StackPointers) {
	i := slices.IndexFunc(samples, func(s pipeline.Sample) bool { return t.isTraced(&s) })
	if i < 0 {
		t.Tally.Add(samples, notes)
		return
	}
	t.Tally.Add(samples[:i+1], notes[:i+1])
	t.stack = t.Entry(&samples[i])
	t.Tally.Add(samples[i+1:], notes[i+1:])
}

func hexText(v uint64) string { return fmt.Sprintf("%#x", v) }

// newSample describes all of a sample but its event and its walk.
func newSample(s *pipeline.Sample, decoded *walk.Sample, kernel frame.Arch) *Sample {
	sample := &Sample{
		Number: s.Number, PID: s.Thread.PID, TID: s.Thread.TID, Comm: s.Thread.Comm,
		Time: fmt.Sprintf("%d.%09d", s.Time/1e9, s.Time%1e9), Arch: kernel.String(),
		Copied: len(decoded.Copy.Data), Asked: int(s.Event.StackSize), Registers: []Register{}, Frames: []Frame{},
	}
	user, regs := decoded.Registers()
	if user != frame.UnknownArch {
		sample.Arch = user.String()
	}
	for reg, name := range user.ABI().RegNames {
		if v, ok := regs.Get(uint8(reg)); ok {
			sample.Registers = append(sample.Registers, Register{name, hexText(v)})
		}
	}
	return sample
}

// Sample describes the walk, as far as the conversion of the tally has kept it.
func (t *Tracer) Sample(c *advice.Conversion, names *pipeline.EventNames, naming symbolize.Options) (*Sample, error) {
	if t.stack == nil {
		rec := &c.Recordings[0]
		return nil, fmt.Errorf("there is no sample %d: %s has %s, numbered from 0", t.number, rec.Name, text.Count(rec.Samples, "sample"))
	}
	sample := *t.sample
	sample.Event = names.Name(t.event)
	sample.End = t.stack.End.String()
	kept := min(len(t.frames), len(t.Stacks.Frames(t.stack)))
	for _, f := range t.frames[:kept] {
		sample.Frames = append(sample.Frames, describe(f, c, naming))
	}
	return &sample, nil
}

func describe(step walk.Frame, c *advice.Conversion, naming symbolize.Options) Frame {
	site := c.Sites.At(step.Site)
	named := symbolize.Describe(site, naming)
	f := Frame{Function: named.String(), Binary: site.Module.Path, Address: hexText(named.Address)}
	switch step.Origin {
	case walk.Recorded:
		f.Method = "the kernel's chain"
	case walk.Unwound, walk.Guessed:
		f.PC = hexText(step.Core.PC)
		f.SP = hexText(step.Core.SP)
		f.FP = hexText(step.Core.FP)
		f.Guessed = step.Origin == walk.Guessed
		f.Method = "frame pointer"
		if c.Method != walk.Chain {
			f.Method, f.Rule = c.Sites.Describe(step.Site)
		}
	}
	return f
}
