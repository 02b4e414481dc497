package top

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// leaves adds up the self costs that keep a table from pointing at the program's source.
type leaves struct {
	inKernel int64            // under a user frame
	noLine   map[uint32]int64 // by mapping, outside the kernel
}

func (l *leaves) add(p *model.Profile, locations []uint32, value int64) {
	if len(locations) == 0 {
		return
	}
	isUser := func(id uint32) bool {
		mapping := p.Locations[id-1].Mapping
		return mapping != 0 && !p.Mappings[mapping-1].Kernel
	}
	leaf := &p.Locations[locations[0]-1]
	switch {
	case leaf.Mapping == 0:
	case p.Mappings[leaf.Mapping-1].Kernel:
		if slices.ContainsFunc(locations, isUser) {
			l.inKernel += value
		}
	case leaf.NumLines == 0 || p.LinesOf(leaf)[0].Number == 0:
		l.noLine[leaf.Mapping] += value
	}
}

// hints says how to get from a table to the program's source.
func (t *Table) hints(p *model.Profile, l *leaves) (hints []string) {
	if (t.by == Function || t.by == Line) && l.inKernel > t.size/2 {
		hints = append(hints, t.percent(l.inKernel)+" is in the kernel: --no-kernel puts that on the code that called it.")
	}
	if t.by != Line || len(l.noLine) == 0 {
		return hints
	}
	worst := slices.MaxFunc(slices.Sorted(maps.Keys(l.noLine)), func(a, b uint32) int { return cmp.Compare(l.noLine[a], l.noLine[b]) })
	if file := p.Mappings[worst-1].File; l.noLine[worst] > t.size/20 && path.IsAbs(file) {
		hints = append(hints, fmt.Sprintf("%s is in code of %s that has no lines: build it with -g, or install its debug package.",
			t.percent(l.noLine[worst]), path.Base(file)))
	}
	return hints
}
