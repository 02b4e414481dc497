// Package verify is the pass in which the samples check the files that stood for their code.
package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Result is what became of the modules. Those that it leaves out passed, and stay as they were.
type Result struct {
	Refused map[*module.Module]bool
	// Replaced has, for a module whose file an earlier one has too, that earlier one, which now stands for both.
	Replaced map[*module.Module]*module.Module
}

// Module returns the module that now stands for m.
func (r Result) Module(m *module.Module) *module.Module { return cmp.Or(r.Replaced[m], m) }

// A sampling is the witnesses for one module's file.
type sampling struct {
	witnesses      []fit.Witness
	returns, exact int // how many more of each kind are wanted
}

// Files checks each module's file against a table's stacks, and cuts those that passed through a file that fails.
// unchecked, if set, tells the stacks that can hold any pointer to code, even with the right file.
func Files(table *stacks.Table, sites *walk.Sites, unchecked func(*stacks.Stack) bool) Result {
	byModule := map[*module.Module]*sampling{}
	var last *module.Module
	for _, site := range sites.All() {
		if site.Module != last && site.Module.IsFile() && byModule[site.Module] == nil {
			wanted := site.Module.WantsWitnesses()
			byModule[site.Module] = &sampling{returns: wanted, exact: wanted}
		}
		last = site.Module
	}
	gather(table, sites, unchecked, byModule)

	r := Result{Refused: map[*module.Module]bool{}, Replaced: map[*module.Module]*module.Module{}}
	first := map[*object.Binary]*module.Module{}
	byID := func(a, b *module.Module) int { return cmp.Compare(a.ID, b.ID) }
	for _, m := range slices.SortedFunc(maps.Keys(byModule), byID) {
		switch b := m.Binary(); {
		case b == nil:
		case !m.Verify(byModule[m].witnesses):
			r.Refused[m] = true
		case first[b] == nil:
			first[b] = m
		default:
			first[b].Absorb(m)
			r.Replaced[m] = first[b]
		}
	}
	if len(r.Refused) > 0 {
		cutAt(table, sites, r.Refused)
	}
	if len(r.Replaced) > 0 {
		sites.Replace(r.Replaced)
	}
	return r
}

// gather takes each module's witnesses from the first stacks that have them.
func gather(table *stacks.Table, sites *walk.Sites, unchecked func(*stacks.Stack) bool, byModule map[*module.Module]*sampling) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(byModule)), func(h *sampling) bool { return h.returns > 0 }) {
		return
	}
	witnesses := sites.NewWitnesses()
	seen := make([]bool, sites.Len())
	scanned := false
	for i := range table.Len() {
		s := table.At(i)
		if s.Guess&uint8(walk.Scanned) != 0 {
			scanned = true
			continue
		}
		if unchecked != nil && unchecked(s) {
			continue
		}
		frames := table.Frames(s)
		for j, id := range frames {
			if seen[id] {
				continue
			}
			seen[id] = true
			site := sites.At(id)
			h := byModule[site.Module]
			if h == nil {
				continue
			}
			wanted := &h.returns
			if site.Kind == walk.Exact {
				wanted = &h.exact
			}
			if *wanted == 0 {
				continue
			}
			if w, ok := witnesses.At(frames, j, s.End); ok {
				h.witnesses = append(h.witnesses, w)
				*wanted--
			}
		}
	}
	if scanned { // which tries every word
		return
	}
	// In the wrong file, a walk does not believe the true return addresses.
	for id, site := range sites.All() {
		if h := byModule[site.Module]; !seen[id] && h != nil && h.returns > 0 {
			if w, ok := sites.ReturnWitness(id, fit.Dropped); ok {
				h.witnesses = append(h.witnesses, w)
			}
		}
	}
}

// cutAt ends each stack at its first frame in a refused file, since the rest was found by that file.
func cutAt(table *stacks.Table, sites *walk.Sites, refused map[*module.Module]bool) {
	isRefused := make([]bool, sites.Len())
	for id, site := range sites.All() {
		isRefused[id] = refused[site.Module]
	}
	for i := range table.Len() {
		s := table.At(i)
		at := slices.IndexFunc(table.Frames(s), func(id uint32) bool { return isRefused[id] })
		if at < 0 {
			continue
		}
		s.Truncate(at + 1)
		if s.End != frame.NoCallGraph {
			s.End = frame.NoBinary
		}
	}
}
