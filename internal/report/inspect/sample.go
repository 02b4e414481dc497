package inspect

import (
	"fmt"
	"io"
	"slices"

	"github.com/perfunwind/perfunwind/internal/report/page"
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
