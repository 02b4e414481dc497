package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/report/page"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Sample is one sample's walk, step by step. Addresses are hexadecimal text,
// since JSON's numbers cannot be relied on for 64 bits.
type Sample struct {
	Number    int64      `json:"sample"`
	Event     string     `json:"event"`
	PID       int32      `json:"pid"`
	TID       int32      `json:"tid"`
	Comm      string     `json:"comm"`
	Time      string     `json:"time"`
	Arch      string     `json:"arch"`
	Registers []Register `json:"registers"`
	Copied    int        `json:"stack_copied"`
	Asked     int        `json:"stack_asked"`
	Frames    []Frame    `json:"frames"`
	End       string     `json:"end"`
}

// A Register is a sampled user register.
type Register struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Frame is a step of a walk.
type Frame struct {
	Function string `json:"function"` // as function+offset/size
	Binary   string `json:"binary"`
	Address  string `json:"address"` // in the binary; in a caller, inside its call
	PC       string `json:"pc,omitempty"`
	SP       string `json:"sp,omitempty"`
	FP       string `json:"fp,omitempty"`
	// Method and Rule are how the walk went on to the next frame.
	Method  string `json:"method"`
	Rule    string `json:"rule,omitempty"`
	Guessed bool   `json:"guessed,omitempty"`
}

var errFound = errors.New("the sample has been found")

// Trace walks one sample. Those that the filters keep are numbered from 0, in time order.
func Trace(ctx context.Context, s *session.Session, path string, number int64, style demangle.Style) (*Sample, error) {
	r, err := s.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		seen   int64
		sample *Sample
	)
	err = replay.Run(ctx, &r.Source, 1, func() func([]replay.Item, *struct{}) {
		return func(items []replay.Item, _ *struct{}) {
			if i := number - seen; i >= 0 && i < int64(len(items)) {
				sample = trace(s, r, &items[i], style)
				sample.Number = number
				stop(errFound)
			}
			seen += int64(len(items))
		}
	}, func([]replay.Item, *struct{}) {})
	switch {
	case sample != nil:
		return sample, nil
	case err != nil:
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	return nil, fmt.Errorf("there is no sample %d: %s has %s, numbered from 0", number, r.Name, text.Count(seen, "sample"))
}

func hexText(v uint64) string { return fmt.Sprintf("%#x", v) }

func trace(s *session.Session, r *session.Recording, it *replay.Item, style demangle.Style) *Sample {
	w := r.NewWalker()
	w.Track = true
	w.Add(&it.Input, 0)
	w.Finish()
	outcome := w.Outcome()
	arch, regs := w.Registers()
	t, time := it.Thread, it.Record.Time
	sample := &Sample{
		Event: r.EventName(it.Record.Event), PID: t.PID, TID: t.TID, Comm: t.Comm, Time: fmt.Sprintf("%d.%09d", time/1e9, time%1e9),
		Arch: r.Arch().String(), Copied: len(w.Stack.Data), Asked: int(it.Record.Event.StackSize), End: outcome.End.String(),
		Registers: []Register{}, Frames: []Frame{},
	}
	if arch != frame.UnknownArch {
		sample.Arch = arch.String()
	}
	for reg, name := range arch.ABI().RegNames {
		if v, ok := regs.Get(uint8(reg)); ok {
			sample.Registers = append(sample.Registers, Register{name, hexText(v)})
		}
	}
	recorded := w.Frames
	if len(w.Steps) > 0 {
		recorded = w.Frames[:outcome.User]
	}
	for _, id := range recorded {
		f := name(s.Sites.At(id), style)
		f.Method = "the kernel's chain"
		sample.Frames = append(sample.Frames, f)
	}
	for _, step := range w.Steps {
		sample.Frames = append(sample.Frames, describeStep(s, step, style))
	}
	return sample
}

func describeStep(s *session.Session, step walk.Step, style demangle.Style) Frame {
	f := name(s.Sites.At(step.Site), style)
	if step.Gap {
		return f
	}
	f.PC = hexText(step.Core.PC)
	f.SP = hexText(step.Core.SP)
	f.FP = hexText(step.Core.FP)
	f.Guessed = step.Scanned
	f.Method = "frame pointer"
	if s.Method != walk.Chain {
		f.Method, f.Rule = s.Sites.Describe(step.Site)
	}
	return f
}

func name(site walk.Site, style demangle.Style) Frame {
	m, addr := site.Module, site.Offset+uint64(site.Shift)
	f := Frame{Function: m.Name(), Binary: m.Path}
	m.Guard(func() {
		switch b := m.Binary(); {
		case b != nil:
			if addr -= m.Slide; !m.Kind.IsKernel() {
				addr, _ = b.File.Address(addr)
			}
			function, ok := b.Function(addr)
			if !ok {
				return
			}
			f.Function = fmt.Sprintf("%s+%#x", m.Name(), function.Start)
			if goFunc, ok := b.Go.Find(addr); ok {
				f.Function = goFunc.Name
			} else if function.Name != nil {
				f.Function = strings.Clone(demangle.Name(string(function.Name), style))
			}
			if function.Stub {
				f.Function += "@plt"
			}
			f.Function += fmt.Sprintf("+%#x/%#x", addr-function.Start, function.End-function.Start)
		case m.Kind.IsKernel():
			if name, ok := m.KernelNames()(addr); ok {
				f.Function = strings.Clone(name)
			}
		case m.Kind == module.JIT:
			if name, _, _ := m.JITName(site.Offset); name != "" {
				f.Function = strings.Clone(name)
			}
			addr = m.JITAddress(site.Offset)
		}
	})
	f.Address = hexText(addr)
	return f
}

// WriteText writes the walk for a person.
func (s *Sample) WriteText(w io.Writer) error {
	const indent = 7
	p := new(page.Page)
	p.Heading("Sample %d: %s at %s in %s (pid %d, tid %d), %s", s.Number, s.Event, s.Time, s.Comm, s.PID, s.TID, s.Arch)
	if len(s.Registers) > 0 {
		p.Heading("User registers")
	}
	for row := range slices.Chunk(s.Registers, 4) {
		line := ""
		for _, r := range row {
			line += fmt.Sprintf(" %4s %-18s", r.Name, r.Value)
		}
		p.Line("%s", line)
	}
	if s.Asked > 0 {
		p.Heading("Stack copy: %d bytes of the %d asked for", s.Copied, s.Asked)
	}
	p.Heading("Frames, the innermost first")
	for i, f := range s.Frames {
		guess := ""
		if f.Guessed {
			guess = " (guessed)"
		}
		p.Line("%5s  %s%s", fmt.Sprintf("#%d", i), page.Fit(f.Function, 82), guess)
		p.Wrapped(indent, known(page.Fit(f.Binary, 70)+" at "+f.Address, prefixed("pc ", f.PC), prefixed("sp ", f.SP), prefixed("fp ", f.FP)))
		p.Wrapped(indent, prefixed("by ", f.Method)+prefixed(": ", f.Rule))
	}
	p.Heading("End: %s", s.End)
	_, err := p.WriteTo(w)
	return err
}
