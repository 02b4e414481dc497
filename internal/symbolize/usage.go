package symbolize

import (
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/base/work"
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

// stacksPerPart does not follow the number of jobs, so that neither does the rounding of a sum.
const stacksPerPart = 16 << 10

func usage(table *stacks.Table, groups []*group, sites, jobs int) []Usage {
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
	// With many groups the parts are larger, so that their sums take less memory than their stacks.
	size := max(stacksPerPart, 4*len(groups))
	parts := make([][]Usage, (table.Len()+size-1)/size)
	_ = work.Each(jobs, len(parts), func(i int) { // fails only for a file, and none is read
		parts[i] = make([]Usage, len(groups))
		count(parts[i], table, classes, i*size, min((i+1)*size, table.Len()))
	})
	uses := make([]Usage, len(groups))
	for i, g := range groups {
		uses[i].Module = g.module
		for _, part := range parts {
			uses[i].add(&part[i])
		}
	}
	return uses
}

func (u *Usage) add(other *Usage) {
	u.Samples += other.Samples
	u.Leaves += other.Leaves
	u.Unnamed += other.Unnamed
	u.UnnamedLeaves += other.UnnamedLeaves
	u.UnnamedShare += other.UnnamedShare
}

// count adds the stacks from start up to end to the uses of their groups.
func count(uses []Usage, table *stacks.Table, classes []uint32, start, end int) {
	counted := make([]struct{ any, unnamed int }, len(uses)) // the last stack counted for a group, plus one
	for i := start; i < end; i++ {
		s := table.At(i)
		frames := table.Frames(s)
		share := float64(s.Count) / float64(len(frames))
		previous := uint32(1<<32 - 1)
		for depth, id := range frames {
			class := classes[id]
			unnamed := class%2 == 1
			if unnamed {
				uses[class/2].UnnamedShare += share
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
}
