// Package symbolize names the frames of a table of stacks, once for each distinct address.
package symbolize

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/kallsyms"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Level is how much to say of a frame.
type Level uint8

// The levels.
const (
	Full      Level = iota // functions, files, lines and inlined calls
	Functions              // no inlined calls
	None                   // addresses only
)

// Options says how to name frames.
type Options struct {
	Level    Level
	Demangle demangle.Style
	Jobs     int
	// Program's mapping comes first, since pprof takes that for the main binary.
	Program *module.Module
	// Progress, if set, is told how many modules are done. It may be called concurrently.
	Progress func(done, total int64)
}

// A group is the sites of one module, and their names. Its ids count from 1 until it is merged.
type group struct {
	module *module.Module
	sites  []siteRef
	model.Names
	unnamed []bool // by location
}

type siteRef struct {
	offset   uint64
	id       uint32
	kind     walk.SiteKind
	location uint32
}

func refTo(id uint32, site walk.Site) siteRef {
	return siteRef{offset: site.Offset + uint64(site.Shift), id: id, kind: site.Kind}
}

// Sites is the places in code that stacks refer to by id, however they were come by.
type Sites interface {
	Len() int
	All() iter.Seq2[uint32, walk.Site]
}

// Name names all frames in a table. It also returns the use of each module that has one, in the order of their mappings.
func Name(ctx context.Context, table *stacks.Table, sites Sites, opts Options) (model.Names, []Usage, error) {
	groups := groupSites(usedSites(table, sites.Len(), opts.Jobs), sites, opts.Program)
	if opts.Level != None {
		for _, g := range groups {
			g.module.VerifyNames(func() []kallsyms.Call { return g.calls(table, sites.Len()) })
		}
	}
	slowestFirst := slices.Clone(groups)
	slices.SortStableFunc(slowestFirst, func(a, b *group) int { return cmp.Compare(b.effort(), a.effort()) })
	var started atomic.Int64
	err := work.Each(opts.Jobs, len(groups), func(i int) {
		if opts.Progress != nil {
			opts.Progress(started.Add(1)-1, int64(len(groups)))
		}
		if ctx.Err() == nil {
			slowestFirst[i].name(opts)
		}
	})
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return model.Names{}, nil, err
	}

	var (
		names model.Names
		uses  []Usage
	)
	last := []func(){
		func() { names = merge(groups, sites.Len()) },
		func() { uses = usage(table, groups, sites.Len(), opts.Jobs) },
	}
	if err := work.Each(opts.Jobs, len(last), func(i int) { last[i]() }); err != nil {
		return model.Names{}, nil, err
	}
	addMarkers(&names, table)
	return names, uses, nil
}

// effort guesses how long naming will take, in sites. Even for one site in libc,
// its debug file, which is often installed, has to be inflated nearly whole.
func (g *group) effort() int {
	if g.module.IsLibc() {
		return len(g.sites) + 10_000
	}
	return len(g.sites)
}

// usedSites says, by id, which sites the stacks use.
func usedSites(table *stacks.Table, sites, jobs int) []bool {
	const most = 8 // each has marks of its own
	parts := make([][]bool, max(1, min(jobs, most, table.Len()/stacksPerPart)))
	size := table.Len()/len(parts) + 1
	_ = work.Each(jobs, len(parts), func(part int) { // fails only for a file, and none is read
		used := make([]bool, sites)
		for i := part * size; i < min((part+1)*size, table.Len()); i++ {
			for _, id := range table.Frames(table.At(i)) {
				used[id] = true
			}
		}
		parts[part] = used
	})
	for _, part := range parts[1:] {
		for id, used := range part {
			parts[0][id] = parts[0][id] || used
		}
	}
	return parts[0]
}

// groupSites groups the sites that are used. Groups are in the order of their
// modules, so that nothing depends on which walker met a site first.
func groupSites(used []bool, sites Sites, program *module.Module) []*group {
	var (
		byModule []*group
		sizes    []int
	)
	for id, site := range sites.All() {
		if m := site.Module; used[id] {
			if more := int(m.ID) + 1 - len(byModule); more > 0 {
				byModule = append(byModule, make([]*group, more)...)
				sizes = append(sizes, make([]int, more)...)
			}
			sizes[m.ID]++
		}
	}
	// Of two sites at one offset, the one that is only a function comes last, whatever their ids.
	for _, functions := range []bool{false, true} {
		for id, site := range sites.All() {
			if m := site.Module; used[id] && (site.Kind == walk.Function) == functions {
				if byModule[m.ID] == nil {
					byModule[m.ID] = &group{module: m, sites: make([]siteRef, 0, sizes[m.ID])}
				}
				g := byModule[m.ID]
				g.sites = append(g.sites, refTo(id, site))
			}
		}
	}
	if program != nil && int(program.ID) < len(byModule) {
		byModule[0], byModule[program.ID] = byModule[program.ID], nil // ids start at 1
	}
	return slices.DeleteFunc(byModule, func(g *group) bool { return g == nil })
}

// calls returns the distinct calls that stacks show within the group's module.
func (g *group) calls(table *stacks.Table, sites int) []kallsyms.Call {
	addrs := make([]uint64, sites)
	for _, ref := range g.sites {
		addrs[ref.id] = ref.offset
	}
	calls := map[kallsyms.Call]bool{}
	for i := range table.Len() {
		frames := table.Frames(table.At(i))
		for j := 1; j < len(frames); j++ {
			if c := (kallsyms.Call{Return: addrs[frames[j]], Callee: addrs[frames[j-1]]}); c.Return != 0 && c.Callee != 0 {
				calls[c] = true
			}
		}
	}
	return slices.Collect(maps.Keys(calls))
}

// merge joins the groups' tables, and gives each binary an address range of its own.
func merge(groups []*group, sites int) model.Names {
	all := model.Names{SiteLocations: make([]uint32, sites)}
	var locations, lines, functions int
	for _, g := range groups {
		locations += len(g.Locations)
		lines += len(g.Lines)
		functions += len(g.Functions)
	}
	const markers = int(frame.NumEnds) + len(all.GuessLocations)
	all.Locations = make([]model.Location, 0, locations+markers)
	all.Lines = make([]model.Line, 0, lines+markers)
	all.Functions = make([]model.Function, 0, functions+markers)

	var space addressSpace
	for _, g := range groups {
		base := space.place(g.Mappings)
		for _, ref := range g.sites {
			if ref.location != 0 {
				all.SiteLocations[ref.id] = ref.location + uint32(len(all.Locations))
			}
		}
		for _, l := range g.Locations {
			l.FirstLine += uint32(len(all.Lines))
			if l.Mapping != 0 {
				l.Address += base
				l.Mapping += uint32(len(all.Mappings))
			}
			all.Locations = append(all.Locations, l)
		}
		for _, line := range g.Lines {
			line.Function += uint32(len(all.Functions))
			all.Lines = append(all.Lines, line)
		}
		for _, m := range g.Mappings {
			m.Start += base
			m.Limit += base
			all.Mappings = append(all.Mappings, m)
		}
		all.Functions = append(all.Functions, g.Functions...)
	}
	return all
}
