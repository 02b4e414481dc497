package flame

import (
	"path"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A place is a line of a function: what the page's stacks are made of.
type place struct {
	frame fold.Frame
	file  uint32
	line  int32
}

// A placeTable is the distinct places of a profile.
type placeTable struct {
	names  []string
	files  []string // the first is empty
	places []place

	ids  []uint32 // the places of all locations, each one's outermost first
	ends []uint32 // by location id, of its part of ids
}

func newPlaceTable(p *model.Profile) *placeTable {
	locations := fold.NameLocations(p, text.Plain)
	t := &placeTable{names: locations.Names, ends: make([]uint32, len(p.Locations)+1)}
	files := t.addFiles(p.Functions)
	known := map[place]uint32{}
	for i := range p.Locations {
		lines := p.LinesOf(&p.Locations[i])
		for depth, frame := range locations.Frames(uint32(i + 1)) {
			at := place{frame: frame}
			if len(lines) > 0 {
				line := lines[len(lines)-1-depth]
				at.file = files[line.Function-1]
				at.line = max(line.Number, 0)
			}
			t.ids = append(t.ids, intern(known, &t.places, at))
		}
		t.ends[i+1] = uint32(len(t.ids))
	}
	return t
}

// addFiles returns the number of each function's file.
func (t *placeTable) addFiles(functions []model.Function) []uint32 {
	known := map[string]uint32{}
	intern(known, &t.files, "")
	numbers := make([]uint32, len(functions))
	for i, f := range functions {
		if f.File != "" {
			numbers[i] = intern(known, &t.files, text.Plain(path.Clean(f.File)))
		}
	}
	return numbers
}

// intern returns the index of a value in a list, to which it adds the value if it is new.
func intern[T comparable](known map[T]uint32, list *[]T, value T) uint32 {
	index, ok := known[value]
	if !ok {
		index = uint32(len(*list))
		known[value] = index
		*list = append(*list, value)
	}
	return index
}

// at returns the places at a location, the outermost first.
func (t *placeTable) at(location uint32) []uint32 { return t.ids[t.ends[location-1]:t.ends[location]] }

// encode returns the places' frames, files and lines.
func (t *placeTable) encode() []numbers {
	var frames, files, lines numbers
	for _, at := range t.places {
		frames.add(int64(at.frame))
		files.add(int64(at.file))
		lines.add(int64(at.line))
	}
	return []numbers{frames, files, lines}
}
