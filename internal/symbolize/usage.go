package symbolize

import (
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// A Usage is how many samples have a module on their stack.
type Usage struct {
	Module *module.Module
	// Samples counts those with any frame in it, Leaves those taken in it, and
	// Unnamed those with a frame in it that has no symbol.
	Samples, Leaves, Unnamed int64
	// UnnamedLeaves counts those taken in such a frame. UnnamedShare
	// counts each sample by the part of its frames that are such.
	UnnamedLeaves int64
	UnnamedShare  float64
}

func usage(table *stacks.Table, groups []*group, sites int) []Usage {
	// A site's class is twice its group, plus one if it has no symbol.
	classes := make([]uint32, sites)
	for i, g := range groups {
		for _, ref := range g.sites {
			classes[ref.id] = uint32(2 * i)
			if ref.location != 0 && g.unnamed[ref.location-1] {
				classes[ref.id]++
			}
		}
	}
	uses := make([]Usage, len(groups))
	counted := make([]struct{ any, unnamed int }, len(groups)) // the last stack counted for a group, plus one
	for i := range table.Len() {
		s := table.At(i)
		frames := table.Frames(s)
		previous := uint32(1<<32 - 1)
		for depth, id := range frames {
			class := classes[id]
			unnamed := class%2 == 1
			if unnamed {
				uses[class/2].UnnamedShare += float64(s.Count) / float64(len(frames))
			}
			if class == previous {
				continue
			}
			previous = class
			use, last := &uses[class/2], &counted[class/2]
			if depth == 0 {
				use.Leaves += s.Count
			}
			if depth == 0 && unnamed {
				use.UnnamedLeaves += s.Count
			}
			if last.any <= i {
				last.any = i + 1
				use.Samples += s.Count
			}
			if unnamed && last.unnamed <= i {
				last.unnamed = i + 1
				use.Unnamed += s.Count
			}
		}
	}
	for i, g := range groups {
		uses[i].Module = g.module
	}
	return uses
}
