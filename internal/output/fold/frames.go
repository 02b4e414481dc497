package fold

import (
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A Frame is the index of a name, above the bits of its kind.
type Frame uint32

// The kinds of frame. They are set only for Options.Detailed.
const (
	Inlined Frame = 1 << iota
	Kernel
	Marker // such as "[incomplete: ...]"
	Guess  // a marker which says that its stack was guessed

	kindBits = iota
)

// Name returns the frame's index in Folded.Names.
func (f Frame) Name() int { return int(f >> kindBits) }

// locationFrames has the frames of each location, the outermost first.
type locationFrames struct {
	frames []Frame
	ends   []uint32 // by location id, of its frames
}

func (l locationFrames) appendTo(frames []Frame, id uint32) []Frame {
	for i := l.ends[id-1]; i < l.ends[id]; i++ { // mostly one, which is not worth a call to copy
		frames = append(frames, l.frames[i])
	}
	return frames
}

// nameFrames returns the profile's distinct names in order, and the frames that refer to them.
func nameFrames(p *model.Profile, opts Options) ([]string, locationFrames) {
	// At first there is a name for each function, and for each location that has none.
	names := make([]string, len(p.Functions))
	for i := range names {
		names[i] = opts.Rename(p.Functions[i].Name)
	}
	by := locationFrames{make([]Frame, 0, len(p.Lines)), make([]uint32, len(p.Locations)+1)}
	add := func(name int, kind Frame) {
		if !opts.Detailed {
			kind = 0
		}
		by.frames = append(by.frames, Frame(name)<<kindBits|kind)
	}
	for i := range p.Locations {
		id := uint32(i + 1)
		kind, lines := kindOf(p, id), p.LinesOf(&p.Locations[i])
		if len(lines) == 0 {
			add(len(names), kind)
			names = append(names, opts.Rename(p.FrameNames(id)[0]))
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
	return unique, by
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
