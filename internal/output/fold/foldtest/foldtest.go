// Package foldtest builds small profiles from stacks of names, for tests.
package foldtest

import (
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// The frames that Key.End and Key.Guess add to a stack.
const (
	Incomplete = "[incomplete: test]"
	Guessed    = "[guessed: test]"
)

// New returns a profile with no stacks. Its mapping 1 is /bin/app, and 2 the kernel.
func New(series ...model.Series) *model.Profile {
	p := &model.Profile{Stacks: new(stacks.Table), Series: series}
	p.Mappings = []model.Mapping{{File: "/bin/app", Start: 0x1000}, {Kernel: true}}
	incomplete := locate(p, 0, Incomplete)
	for end := frame.Root + 1; end < frame.NumEnds; end++ {
		p.EndLocations[end] = incomplete
	}
	p.GuessLocations[1] = locate(p, 0, Guessed)
	return p
}

// Add adds a stack, the outermost frame first. Each frame gets a location and functions of its own.
// "k:f" is in the kernel, "f|g" is g inlined in f, and "?" is app+0x40, which has no function.
// The zero Key.End is taken for frame.Root.
func Add(p *model.Profile, key stacks.Key, count, weight int64, frames ...string) {
	var sites []uint32
	for _, f := range slices.Backward(frames) {
		mapping, names := uint32(1), strings.Split(strings.TrimPrefix(f, "k:"), "|")
		if strings.HasPrefix(f, "k:") {
			mapping = 2
		} else if f == "?" {
			names = nil
		}
		sites = append(sites, uint32(len(p.SiteLocations)))
		p.SiteLocations = append(p.SiteLocations, locate(p, mapping, names...))
	}
	key.End = max(key.End, frame.Root)
	s := p.Stacks.Add(key, sites, stacks.Hash(sites))
	s.Count, s.Weight = s.Count+count, s.Weight+weight
}

func locate(p *model.Profile, mapping uint32, names ...string) uint32 {
	p.Locations = append(p.Locations, model.Location{
		Address: 0x1040, Mapping: mapping, FirstLine: uint32(len(p.Lines)), NumLines: uint32(len(names)),
	})
	for _, name := range slices.Backward(names) {
		p.Functions = append(p.Functions, model.Function{Name: name})
		p.Lines = append(p.Lines, model.Line{Function: uint32(len(p.Functions))})
	}
	return uint32(len(p.Locations))
}
