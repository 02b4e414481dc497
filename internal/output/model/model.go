// Package model is a finished profile, which the output formats write.
// It refers to no file: all its strings are its own.
package model

import (
	"fmt"
	"math"
	"path"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/timeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// A Profile is distinct stacks, and what their frames are called.
type Profile struct {
	Stacks  *stacks.Table // whose frames are site ids: see Stack
	Threads []*space.Thread
	Series  []Series
	Columns []Column
	Default int // the index of the default column, which also gives the period's type
	Period  int64

	Start    time.Time // zero if unknown
	Duration time.Duration
	Comments []string
	// Timeline is nil unless it was asked for, and for a saved profile, a comparison or a difference.
	Timeline *Timeline

	Names
}

type (
	// A Timeline says when each sample was taken.
	Timeline = timeline.Timeline
	// A Moment is an entry of a Timeline. Its Stack is an index into Profile.Stacks.
	Moment = timeline.Moment
)

// A Series is the stacks of one event, or of one method in a comparison.
type Series struct {
	Name string
	Unit string // of its weights: "nanoseconds" or "count"
	// Derived says that it has weights only: its samples, if any, do not count.
	Derived bool
}

// A Column is a pprof sample type.
type Column struct {
	Type, Unit string
	Weights    bool // it shows weights and not counts
	// Factors has, for each series, what its stacks count for: 1, 0 or -1.
	Factors []int8
}

// Value returns what a stack counts for in the column.
func (c *Column) Value(s *stacks.Stack) int64 {
	if c.Weights {
		return int64(c.Factors[s.Series]) * s.Weight
	}
	return int64(c.Factors[s.Series]) * s.Count
}

// Names is the frames of a profile. Ids are indexes plus one, as in pprof; 0 is none.
type Names struct {
	Mappings  []Mapping
	Locations []Location
	Lines     []Line
	Functions []Function

	// The location ids of sites and of markers. A frame that is left out has 0.
	SiteLocations  []uint32
	EndLocations   [frame.NumEnds]uint32
	GuessLocations [4]uint32
	// RootLocations has, by thread, the frames above its stacks, the innermost first. It may be nil.
	RootLocations [][]uint32
}

// A Mapping is a binary's code, at an address range that no other has.
type Mapping struct {
	Start, Limit, Offset uint64
	File, BuildID        string
	Kernel               bool
	// What its locations have been given.
	Functions, Lines, Inlines bool
}

// Path returns the binary's path, without the symbol that pprof wants after a kernel's.
func (m *Mapping) Path() string {
	if name, _, ok := strings.Cut(m.File, "]"); ok && m.Kernel {
		return name + "]"
	}
	return m.File
}

// FileOffset returns where one of the mapping's addresses is in the binary, or in the kernel's code.
func (m *Mapping) FileOffset(address uint64) uint64 { return address - m.Start + m.Offset }

// A Location is an address, or a marker frame, which has no mapping.
type Location struct {
	Address   uint64
	Mapping   uint32
	FirstLine uint32 // its lines are Lines[FirstLine:][:NumLines], the innermost inlined call first
	NumLines  uint32

	inFunction uint32 // plus one
}

// InFunction returns how far the address is from the start of its symbol, if that is known.
func (l *Location) InFunction() (offset uint64, ok bool) {
	return uint64(max(l.inFunction, 1) - 1), l.inFunction != 0
}

// SetInFunction sets what InFunction returns.
func (l *Location) SetInFunction(offset uint64) {
	if offset < math.MaxUint32 {
		l.inFunction = uint32(offset) + 1
	}
}

// A Line is a position in a function.
type Line struct {
	Function uint32
	Number   int32
}

// A Function is a function's names and where it is declared.
type Function struct {
	Name, SystemName, File string
	StartLine              int32
}

// Stack appends the location ids of a stack to ids, the innermost first and its markers last.
func (p *Profile) Stack(ids []uint32, s *stacks.Stack) []uint32 {
	for _, site := range p.Stacks.Frames(s) {
		if id := p.SiteLocations[site]; id != 0 {
			ids = append(ids, id)
		}
	}
	return p.Markers(ids, s)
}

// Markers appends the location ids of a stack's markers, and then of its roots, to ids.
func (p *Profile) Markers(ids []uint32, s *stacks.Stack) []uint32 {
	for _, id := range [...]uint32{p.GuessLocations[s.Guess], p.EndLocations[s.End]} {
		if id != 0 {
			ids = append(ids, id)
		}
	}
	if p.RootLocations != nil {
		ids = append(ids, p.RootLocations[s.Thread]...)
	}
	return ids
}

// LinesOf returns a location's lines.
func (n *Names) LinesOf(l *Location) []Line { return n.Lines[l.FirstLine:][:l.NumLines] }

// FrameNames returns the names of the frames at a location, the innermost first.
// One that was not symbolized is its binary and its offset in that.
func (n *Names) FrameNames(id uint32) []string {
	l := &n.Locations[id-1]
	if l.NumLines == 0 {
		m := &n.Mappings[l.Mapping-1]
		return []string{fmt.Sprintf("%s+%#x", path.Base(m.File), m.FileOffset(l.Address))}
	}
	names := make([]string, l.NumLines)
	for i, line := range n.LinesOf(l) {
		names[i] = n.Functions[line.Function-1].Name
	}
	return names
}
