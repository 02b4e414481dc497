// Package fold reduces a profile to stacks of names, and writes them as folded lines.
package fold

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/work"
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
func Fold(p *model.Profile, rename func(string) string, jobs int) *Folded {
	locations := NameLocations(p, rename)
	locations.dropKinds()
	all := make([]Stack, p.Stacks.Len())
	inParallel(jobs, (len(all)+stacksPerPart-1)/stacksPerPart, func(part int) {
		first := part * stacksPerPart
		expand(all[first:min(first+stacksPerPart, len(all))], first, p, locations)
	})
	all = slices.DeleteFunc(all, func(s Stack) bool { return s.Count == 0 && s.Weight == 0 })
	return &Folded{locations.Names, distinct(all, jobs)}
}

// stacksPerPart is the fewest that are worth a goroutine.
const stacksPerPart = 16 << 10

// inParallel is work.Each for work that reads no file, and so cannot fail.
func inParallel(jobs, n int, f func(i int)) { _ = work.Each(jobs, n, f) }

// expand fills part with the profile's stacks from first on, spelled out.
func expand(part []Stack, first int, p *model.Profile, byLocation *Locations) {
	const chunk = 64 << 10 // frames to allocate at a time
	var (
		locations []uint32
		frames    []Frame
		room      []Frame
	)
	for i := range part {
		s := p.Stacks.At(first + i)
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
		part[i] = Stack{Frames: room[:n:n], Count: s.Count, Weight: s.Weight, Series: s.Series}
		room = room[n:]
	}
}
