package fold

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// Value is what a line counts.
type Value uint8

// The values.
const (
	Auto Value = iota // Weight if the samples of any event differ in period, and else Samples
	Samples
	Weight
)

// Write writes a line for each stack: its names from the root on, with ";" between, and its value.
//
// With several events, a line starts with "[EVENT]". A series that has no samples, as
// time off the CPU has not, is written only if it is the only one, and then in microseconds.
func Write(w io.Writer, p *model.Profile, value Value, jobs int) error {
	sampled := 0
	for _, s := range p.Series {
		if !s.Derived {
			sampled++
		}
	}
	if value == Samples && sampled == 0 {
		return errors.New("--value samples: time off the CPU has no samples, only a weight")
	}
	weigh := value == Weight || value == Auto && periodsDiffer(p)
	events := make([]string, len(p.Series))
	for i, s := range p.Series {
		if sampled > 1 {
			events[i] = "[" + foldedName(s.Name) + "];"
		}
	}

	f := Fold(p, foldedName, jobs)
	out := bufio.NewWriterSize(w, 256<<10)
	var names []byte // those of a stack, each with a ";"; the next stack keeps what it shares
	ends := []int{0} // ends[n] is the length of the first n
	for i := range f.Stacks {
		s := &f.Stacks[i]
		names, ends = names[:ends[s.Shared]], ends[:s.Shared+1]
		for _, frame := range s.Frames[s.Shared:] {
			names = append(append(names, f.Names[frame.Name()]...), ';')
			ends = append(ends, len(names))
		}
		amount := s.Count
		switch derived := p.Series[s.Series].Derived; {
		case derived && sampled > 0:
			continue
		case derived:
			amount = s.Weight / 1000
		case weigh:
			amount = s.Weight
		}
		line := append(append(out.AvailableBuffer(), events[s.Series]...), names...)
		if len(names) == 0 {
			line = append(line, "[no frames];"...)
		}
		line[len(line)-1] = ' '
		if _, err := out.Write(append(strconv.AppendInt(line, amount, 10), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// periodsDiffer reports whether the weights of some event are not its counts times one period.
func periodsDiffer(p *model.Profile) bool {
	periods := make([]int64, len(p.Series))
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		if p.Series[s.Series].Derived || s.Count == 0 {
			continue
		}
		if periods[s.Series] == 0 {
			periods[s.Series] = s.Weight / s.Count
		}
		if s.Weight != s.Count*periods[s.Series] {
			return true
		}
	}
	return false
}

// foldedName keeps a name from being read as two frames, or two lines.
func foldedName(name string) string { return strings.ReplaceAll(text.Plain(name), ";", ":") }
