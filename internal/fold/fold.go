// Package fold reduces a profile to stacks of names, and writes them as folded lines.
package fold

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/model"
	"github.com/perfunwind/perfunwind/internal/stacks"
	"github.com/perfunwind/perfunwind/internal/text"
)

// Folded is stacks of frames. A frame is an index into Frames, which is sorted by name.
type Folded struct {
	Frames []Frame
	Table  stacks.Table // with the outermost frame first
	// Sorted is the table's stacks by their frames, then by series and thread.
	Sorted []*stacks.Stack
}

// A Frame is a name and, if it was asked for, what kind of frame has it.
type Frame struct {
	Name            string
	Kernel, Inlined bool
	Marker          bool // such as "[incomplete: ...]"
}

// Options says what to tell apart.
type Options struct {
	Kinds   bool // frames of one name that are of different kinds
	Threads bool
	Rename  func(string) string // if set, applied to each name
}

// Fold merges the stacks of a profile that have the same names.
func Fold(p *model.Profile, opts Options) *Folded {
	f := new(Folded)
	byLocation := f.nameFrames(p, opts)
	var locations, frames []uint32
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		if s.Count == 0 && s.Weight == 0 {
			continue
		}
		locations, frames = p.Stack(locations[:0], s), frames[:0]
		for _, id := range slices.Backward(locations) {
			frames = append(frames, byLocation[id-1]...)
		}
		key := stacks.Key{Series: s.Series}
		if opts.Threads {
			key.Thread = s.Thread
		}
		merged := f.Table.Add(key, frames, stacks.Hash(frames))
		merged.Count, merged.Weight = merged.Count+s.Count, merged.Weight+s.Weight
	}
	f.Sorted = make([]*stacks.Stack, f.Table.Len())
	for i := range f.Sorted {
		f.Sorted[i] = f.Table.At(i)
	}
	slices.SortFunc(f.Sorted, func(a, b *stacks.Stack) int {
		if order := slices.Compare(f.Table.Frames(a), f.Table.Frames(b)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.Thread, b.Thread))
	})
	return f
}

// nameFrames fills in Frames, and returns each location's, the outermost first.
func (f *Folded) nameFrames(p *model.Profile, opts Options) [][]uint32 {
	ids := map[Frame]uint32{}
	byLocation := make([][]uint32, len(p.Locations))
	all := make([]uint32, 0, len(p.Lines)+len(p.Locations))
	for i, l := range p.Locations {
		names, start := p.FrameNames(uint32(i+1)), len(all)
		for j, name := range slices.Backward(names) {
			frame := Frame{Name: name}
			if opts.Kinds {
				frame.Inlined, frame.Marker = j < len(names)-1, l.Mapping == 0
				frame.Kernel = !frame.Marker && p.Mappings[l.Mapping-1].Kernel
			}
			id, known := ids[frame]
			if !known {
				id = uint32(len(f.Frames))
				f.Frames, ids[frame] = append(f.Frames, frame), id
			}
			all = append(all, id)
		}
		byLocation[i] = all[start:]
	}

	order := make([]uint32, len(f.Frames))
	for i := range order {
		if order[i] = uint32(i); opts.Rename != nil {
			f.Frames[i].Name = opts.Rename(f.Frames[i].Name)
		}
	}
	slices.SortFunc(order, func(a, b uint32) int {
		return cmp.Or(strings.Compare(f.Frames[a].Name, f.Frames[b].Name), cmp.Compare(a, b))
	})
	rank, sorted := make([]uint32, len(order)), make([]Frame, 0, len(order))
	for _, id := range order {
		if n := len(sorted); n == 0 || sorted[n-1] != f.Frames[id] { // renaming can make two the same
			sorted = append(sorted, f.Frames[id])
		}
		rank[id] = uint32(len(sorted) - 1)
	}
	for i, id := range all {
		all[i] = rank[id]
	}
	f.Frames = sorted
	return byLocation
}

// Write writes a line for each stack: its names from the root on, with ";" between, and its samples.
//
// With several events, a line starts with "[EVENT]". A series that has no samples, as
// time off the CPU has not, is written only if it is the only one, and then in microseconds.
func Write(w io.Writer, p *model.Profile) error {
	plain := func(name string) string { return strings.ReplaceAll(text.Plain(name), ";", ":") }
	f := Fold(p, Options{Rename: plain})
	sampled := 0
	for _, s := range p.Series {
		if !s.Derived {
			sampled++
		}
	}
	out := bufio.NewWriterSize(w, 256<<10)
	var line []byte
	for _, s := range f.Sorted {
		series, value := p.Series[s.Series], s.Count
		if series.Derived {
			if value = s.Weight / 1000; sampled > 0 {
				continue
			}
		}
		if line = line[:0]; sampled > 1 {
			line = append(line, "["+plain(series.Name)+"];"...)
		}
		for _, id := range f.Table.Frames(s) {
			line = append(append(line, f.Frames[id].Name...), ';')
		}
		if len(line) == 0 {
			line = append(line, "[no frames];"...)
		}
		line[len(line)-1] = ' '
		line = append(strconv.AppendInt(line, value, 10), '\n')
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}
