package tally

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// orderJIT tells each JIT module in which order its addresses were first seen.
// That shows how far its map had been written by then, and so who had a reused address.
func (t *Tally) orderJIT() {
	// A wait's stack is counted long after it was taken, and stitching borrows frames from other times.
	if t.stitcher != nil || slices.ContainsFunc(t.Series, func(s model.Series) bool { return s.Derived }) {
		return
	}
	var unseen []bool // by site
	for id, site := range t.session.Sites.All() {
		if site.Module.Kind != module.JIT || !site.Module.HasOrderedMap() {
			continue
		}
		if unseen == nil {
			unseen = make([]bool, t.session.Sites.Len())
		}
		unseen[id] = true
	}
	if unseen == nil {
		return
	}
	for i := range t.Stacks.Len() {
		var m *module.Module
		var offsets []uint64
		for _, id := range t.Stacks.Frames(t.Stacks.At(i)) {
			if unseen[id] {
				unseen[id] = false
				site := t.session.Sites.At(id)
				m, offsets = site.Module, append(offsets, site.Offset)
			}
		}
		if m != nil {
			m.SawTogether(offsets)
		}
	}
}
