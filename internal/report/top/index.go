package top

import (
	"fmt"
	"path"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// By is what a table has a row for.
type By string

// The kinds of row.
const (
	Function By = "function"
	Line     By = "line"
	Binary   By = "binary"
	Comm     By = "comm"
	Thread   By = "thread"
)

func (by By) followsStacks() bool { return by != Comm && by != Thread }

// An Index says which rows a stack counts in. Rows are told apart by name
// alone, as in pprof, so an inlined and a real call of a function share one.
type Index struct {
	Names []string // by row

	rows     map[string]uint32
	frames   []uint32 // the rows of all locations, each one's innermost first
	ends     []uint32 // by location id, of its part of frames
	byThread []uint32 // nil where rows follow stacks
}

// NewIndex names the rows of a profile.
func NewIndex(p *model.Profile, by By) *Index {
	x := &Index{rows: map[string]uint32{}, ends: make([]uint32, len(p.Locations)+1)}
	switch by {
	case Function:
		x.addLines(p, false)
	case Line:
		x.addLines(p, true)
	case Binary:
		x.addBinaries(p)
	case Comm:
		for _, t := range p.Threads {
			x.byThread = append(x.byThread, x.row(t.Comm))
		}
	case Thread:
		x.addThreads(p)
	}
	return x
}

func (x *Index) row(name string) uint32 {
	row, known := x.rows[name]
	if !known {
		row = uint32(len(x.Names))
		x.rows[name] = row
		x.Names = append(x.Names, name)
	}
	return row
}

func (x *Index) at(location uint32) []uint32 { return x.frames[x.ends[location-1]:x.ends[location]] }

// Self returns the row in which a stack's samples were taken, given its locations.
func (x *Index) Self(s *stacks.Stack, locations []uint32) (row uint32, ok bool) {
	switch {
	case x.byThread != nil:
		return x.byThread[s.Thread], true
	case len(locations) == 0 || len(x.at(locations[0])) == 0:
		return 0, false
	}
	return x.at(locations[0])[0], true
}

func (x *Index) addLines(p *model.Profile, numbered bool) {
	byFunction := make([]uint32, len(p.Functions))
	byLine := map[model.Line]uint32{}
	if !numbered {
		for i := range p.Functions {
			byFunction[i] = x.row(p.Functions[i].Name)
		}
	}
	for i := range p.Locations {
		l := &p.Locations[i]
		if l.NumLines == 0 {
			x.frames = append(x.frames, x.row("["+path.Base(p.Mappings[l.Mapping-1].File)+"]"))
		}
		for _, line := range p.LinesOf(l) {
			row := byFunction[line.Function-1]
			if numbered {
				var known bool
				row, known = byLine[line]
				if !known {
					row = x.row(lineName(&p.Functions[line.Function-1], line.Number))
					byLine[line] = row
				}
			}
			x.frames = append(x.frames, row)
		}
		x.ends[i+1] = uint32(len(x.frames))
	}
}

func lineName(f *model.Function, number int32) string {
	switch {
	case f.File == "":
		return f.Name
	case number == 0:
		return f.Name + " " + path.Clean(f.File)
	}
	return fmt.Sprintf("%s %s:%d", f.Name, path.Clean(f.File), number)
}

func (x *Index) addBinaries(p *model.Profile) {
	byMapping := make([]uint32, len(p.Mappings))
	for i, m := range p.Mappings {
		byMapping[i] = x.row(m.File)
	}
	for i, l := range p.Locations {
		if l.Mapping != 0 {
			x.frames = append(x.frames, byMapping[l.Mapping-1])
		} else { // a marker, such as that of an address in no binary
			x.frames = append(x.frames, x.row(p.FrameNames(uint32(i + 1))[0]))
		}
		x.ends[i+1] = uint32(len(x.frames))
	}
}

// addThreads gives a thread one row, under the name with which it cost the most: it has several if it calls exec.
func (x *Index) addThreads(p *model.Profile) {
	weights := make([]int64, len(p.Threads))
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		weights[s.Thread] += p.Columns[p.Default].Value(s)
	}
	heaviest := map[[2]int32]int{}
	for i, t := range p.Threads {
		key := [2]int32{t.PID, t.TID}
		if best, known := heaviest[key]; !known || weights[i] > weights[best] {
			heaviest[key] = i
		}
	}
	for _, t := range p.Threads {
		comm := p.Threads[heaviest[[2]int32{t.PID, t.TID}]].Comm
		x.byThread = append(x.byThread, x.row(fmt.Sprintf("%s %d/%d", comm, t.PID, t.TID)))
	}
}
