package fold

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/model"
	"github.com/perfunwind/perfunwind/internal/text"
)

// Write writes a line for each stack: its names from the root on, with ";" between, and its samples.
//
// With several events, a line starts with "[EVENT]". A series that has no samples, as
// time off the CPU has not, is written only if it is the only one, and then in microseconds.
func Write(w io.Writer, p *model.Profile) error {
	f := Fold(p, Options{Rename: foldedName})
	sampled := 0
	for _, s := range p.Series {
		if !s.Derived {
			sampled++
		}
	}
	events := make([]string, len(p.Series))
	for i, s := range p.Series {
		if sampled > 1 {
			events[i] = "[" + foldedName(s.Name) + "];"
		}
	}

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
		value := s.Count
		if p.Series[s.Series].Derived {
			if value = s.Weight / 1000; sampled > 0 {
				continue
			}
		}
		line := append(append(out.AvailableBuffer(), events[s.Series]...), names...)
		if len(names) == 0 {
			line = append(line, "[no frames];"...)
		}
		line[len(line)-1] = ' '
		if _, err := out.Write(append(strconv.AppendInt(line, value, 10), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// foldedName keeps a name from being read as two frames, or two lines.
func foldedName(name string) string { return strings.ReplaceAll(text.Plain(name), ";", ":") }
