// Package fold reduces a profile to stacks of names, and writes them as folded lines.
package fold

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// Folded is the distinct stacks of names in a profile.
type Folded struct {
	Names  []string // sorted
	Stacks []Stack  // by their frames, then by series
}

// A Stack is what was counted for some frames.
type Stack struct {
	Frames        []Frame // the outermost first
	Count, Weight int64
	Series        uint16
	Shared        int // how many frames it starts with that the stack before it also does
}

// Fold merges the stacks of a profile that have the same names, once rename has been applied to each.
func Fold(p *model.Profile, rename func(string) string) *Folded {
	locations := NameLocations(p, rename)
	locations.dropKinds()
	return &Folded{locations.Names, distinct(expand(p, locations))}
}

// expand spells out each stack that counts for something.
func expand(p *model.Profile, byLocation *Locations) []Stack {
	const chunk = 64 << 10 // frames to allocate at a time
	var (
		all       = make([]Stack, 0, p.Stacks.Len())
		locations []uint32
		frames    []Frame
		room      []Frame
	)
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		if s.Count == 0 && s.Weight == 0 {
			continue
		}
		locations, frames = p.Stack(locations[:0], s), frames[:0]
		for _, id := range slices.Backward(locations) {
			frames = byLocation.appendTo(frames, id)
		}
		if len(frames) > len(room) {
			room = make([]Frame, max(chunk, len(frames)))
		}
		n := copy(room, frames)
		folded := Stack{Frames: room[:n:n], Count: s.Count, Weight: s.Weight, Series: s.Series}
		all, room = append(all, folded), room[n:]
	}
	return all
}
