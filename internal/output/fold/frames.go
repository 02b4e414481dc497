package fold

import (
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A Frame is the index of a name, above the bits of its kind.
type Frame uint32

// The kinds of frame. Folded stacks have none.
const (
	Inlined Frame = 1 << iota
	Kernel
	Marker // such as "[incomplete: ...]"
	Guess  // a marker which says that its stack was guessed

	kindBits = iota
)

// Name returns the frame's index in Folded.Names.
func (f Frame) Name() int { return int(f >> kindBits) }

// Locations has the frames at each of a profile's locations.
type Locations struct {
	Names  []string // distinct and sorted
	frames []Frame
	ends   []uint32 // by location id, of its frames
}

// Frames returns the frames at a location, the outermost first.
func (l *Locations) Frames(id uint32) []Frame { return l.frames[l.ends[id-1]:l.ends[id]] }

func (l *Locations) dropKinds() {
	for i := range l.frames {
		l.frames[i] &^= 1<<kindBits - 1
	}
}

func (l *Locations) appendTo(frames []Frame, id uint32) []Frame {
	for i := l.ends[id-1]; i < l.ends[id]; i++ { // mostly one, which is not worth a call to copy
		frames = append(frames, l.frames[i])
	}
	return frames
}

// NameLocations names a profile's locations. It applies rename to each name.
func NameLocations(p *model.Profile, rename func(string) string) *Locations {
	// At first there is a name for each function, and for each location that has none.
	names := make([]string, len(p.Functions))
	for i := range names {
		names[i] = rename(p.Functions[i].Name)
	}
	by := &Locations{frames: make([]Frame, 0, len(p.Lines)), ends: make([]uint32, len(p.Locations)+1)}
	add := func(name int, kind Frame) {
		by.frames = append(by.frames, Frame(name)<<kindBits|kind)
	}
	for i := range p.Locations {
		id := uint32(i + 1)
		kind, lines := kindOf(p, id), p.LinesOf(&p.Locations[i])
		if len(lines) == 0 {
			add(len(names), kind)
			names = append(names, rename(p.FrameNames(id)[0]))
		}
		for _, line := range slices.Backward(lines) {
			add(int(line.Function-1), kind)
			kind |= Inlined
		}
		by.ends[id] = uint32(len(by.frames))
	}

	unique, ranks := rank(names)
	for i, f := range by.frames {
		by.frames[i] = ranks[f.Name()]<<kindBits | f&(1<<kindBits-1)
	}
	by.Names = unique
	return by
}

func kindOf(p *model.Profile, location uint32) Frame {
	switch mapping := p.Locations[location-1].Mapping; {
	case mapping == 0 && slices.Contains(p.GuessLocations[:], location):
		return Marker | Guess
	case mapping == 0:
		return Marker
	case p.Mappings[mapping-1].Kernel:
		return Kernel
	}
	return 0
}

// rank returns the distinct names in order, and the place among them of each name.
func rank(names []string) (unique []string, ranks []Frame) {
	sorted := make([]uint32, len(names))
	for i := range sorted {
		sorted[i] = uint32(i)
	}
	slices.SortFunc(sorted, func(a, b uint32) int { return strings.Compare(names[a], names[b]) })
	unique, ranks = make([]string, 0, len(names)), make([]Frame, len(names))
	for _, i := range sorted {
		if n := len(unique); n == 0 || unique[n-1] != names[i] {
			unique = append(unique, names[i])
		}
		ranks[i] = Frame(len(unique) - 1)
	}
	return unique, ranks
}
