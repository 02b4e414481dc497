package tally

import (
	"cmp"
	"maps"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// refuseMisfits has the samples check the files that stood for their code.
func (t *Tally) refuseMisfits() {
	for other, m := range Verify(&t.Stacks, t.session.Sites) {
		t.programs[m] += t.programs[other]
		delete(t.programs, other)
	}
}

// A hearing is the witnesses for one module's file.
type hearing struct {
	witnesses      []module.Witness
	returns, exact int // how many more of each kind are wanted
}

// Verify checks each module's file against a table's stacks, and cuts those that passed through a file that fails.
// Of the modules that are left with one file, the first then stands for all: the result says which for which.
func Verify(table *stacks.Table, sites *walk.Sites) map[*module.Module]*module.Module {
	hearings := map[*module.Module]*hearing{}
	var last *module.Module
	for _, site := range sites.All() {
		if site.Module != last && site.Module.Kind == module.File && hearings[site.Module] == nil {
			wanted := site.Module.WantsWitnesses()
			hearings[site.Module] = &hearing{returns: wanted, exact: wanted}
		}
		last = site.Module
	}
	hear(table, sites, hearings)

	refused := map[*module.Module]bool{}
	first := map[*module.Binary]*module.Module{}
	replaced := map[*module.Module]*module.Module{}
	byID := func(a, b *module.Module) int { return cmp.Compare(a.ID, b.ID) }
	for _, m := range slices.SortedFunc(maps.Keys(hearings), byID) {
		switch b := m.Binary(); {
		case b == nil:
		case !m.Verify(hearings[m].witnesses):
			refused[m] = true
		case first[b] == nil:
			first[b] = m
		default:
			first[b].Absorb(m)
			replaced[m] = first[b]
		}
	}
	if len(refused) > 0 {
		cutAt(table, sites, refused)
	}
	if len(replaced) > 0 {
		sites.Replace(replaced)
	}
	return replaced
}

// hear takes each module's witnesses from the first stacks that have them.
func hear(table *stacks.Table, sites *walk.Sites, hearings map[*module.Module]*hearing) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(hearings)), func(h *hearing) bool { return h.returns > 0 }) {
		return
	}
	walker, seen, scanned := sites.NewWalker(frame.UnknownArch), make([]bool, sites.Len()), false
	for i := range table.Len() {
		s := table.At(i)
		if s.Guess&uint8(walk.Scanned) != 0 {
			scanned = true
			continue
		}
		frames := table.Frames(s)
		for j, id := range frames {
			if seen[id] {
				continue
			}
			seen[id] = true
			site := sites.At(id)
			h := hearings[site.Module]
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
			if w, ok := walker.Witness(frames, j, s.End); ok {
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
		if h := hearings[site.Module]; !seen[id] && h != nil && h.returns > 0 {
			if w, ok := sites.ReturnWitness(id, module.Dropped); ok {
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
