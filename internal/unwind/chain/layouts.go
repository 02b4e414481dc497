package chain

import (
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

// layouts finds which frame records code builds, on a CPU that has several kinds.
type layouts struct {
	table   *sites.Table
	usual   map[*module.Module]*fpwalk.Layout
	kernels sites.Memo[struct{ known, is bool }]
}

// isKernels reports whether a site's function builds the records that the kernel follows.
func (l *layouts) isKernels(id uint32) bool {
	answer := l.kernels.Slot(id)
	if !answer.known {
		answer.known = true
		l.table.At(id).Inspect(func(p *place.Place) {
			if entry, end, ok := p.FunctionEntry(); ok && p.CPU.MixedLayouts {
				built, _ := p.Code.Prologue(entry, end)
				answer.is = built.Layout == &fpwalk.Layouts(p.Arch)[0]
			}
		})
	}
	return answer.is
}

// usualIn returns the layout that most of a module's functions have, or nil.
func (l *layouts) usualIn(m *module.Module) *fpwalk.Layout {
	layout, known := l.usual[m]
	if b := m.Binary(); !known && b != nil {
		m.Guard(func() { layout = usualLayout(b) })
		l.usual[m] = layout
	}
	return layout
}

func usualLayout(b *object.Binary) (best *fpwalk.Layout) {
	const enough = 256
	votes, functions := map[*fpwalk.Layout]int{}, 0
	for s := range b.Symbols() {
		if s.End == s.Start {
			continue
		}
		if built, ok := b.Code.Prologue(b.WithMode(s.Start), s.End); ok {
			votes[built.Layout]++
			if votes[built.Layout] > votes[best] {
				best = built.Layout
			}
		}
		functions++
		if functions == enough {
			break
		}
	}
	// Any binary has a few functions that need a frame pointer for alloca.
	if 4*votes[best] < functions {
		return nil
	}
	return best
}
