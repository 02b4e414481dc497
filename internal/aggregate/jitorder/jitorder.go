// Package jitorder is the pass that tells JIT modules in which order their addresses were first seen.
// That shows how far a map had been written by then, and so who had a reused address.
package jitorder

import (
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Tell goes through a table whose stacks are in the order in which they were first taken.
func Tell(table *stacks.Table, sites *walk.Sites) {
	var unseen []bool // by site
	for id, site := range sites.All() {
		if !site.Module.HasOrderedMap() {
			continue
		}
		if unseen == nil {
			unseen = make([]bool, sites.Len())
		}
		unseen[id] = true
	}
	if unseen == nil {
		return
	}
	for i := range table.Len() {
		var m *module.Module
		var offsets []uint64
		for _, id := range table.Frames(table.At(i)) {
			if unseen[id] {
				unseen[id] = false
				site := sites.At(id)
				m = site.Module
				offsets = append(offsets, site.Offset)
			}
		}
		if m != nil {
			m.SawTogether(offsets)
		}
	}
}
