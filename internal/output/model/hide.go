package model

import (
	"regexp"
	"slices"
)

// Hide leaves out the frames whose function or binary matches, so that their cost stays with their
// callers. A stack that has no other frames gets the frame "[hidden]". Markers are never hidden.
//
// That frame has no site, so nothing may look a stack's sites up afterwards.
func (p *Profile) Hide(pattern *regexp.Regexp) {
	hidden := p.hideLines(pattern)
	for site, id := range p.SiteLocations {
		if hidden[id] {
			p.SiteLocations[site] = 0
		}
	}
	var placeholder []uint32
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		frames := p.Stacks.Frames(s)
		if len(frames) == 0 || slices.ContainsFunc(frames, func(site uint32) bool { return p.SiteLocations[site] != 0 }) {
			continue
		}
		if placeholder == nil {
			placeholder = []uint32{uint32(len(p.SiteLocations))}
			p.SiteLocations = append(p.SiteLocations, p.AddMarker("[hidden]"))
		}
		p.Stacks.Extend(s, placeholder)
	}
}

// hideLines takes matching calls out of the locations that have others too. It says, by id, which have no others.
func (n *Names) hideLines(pattern *regexp.Regexp) []bool {
	functions := make([]bool, len(n.Functions)+1)
	for i := range n.Functions {
		functions[i+1] = pattern.MatchString(n.Functions[i].Name)
	}
	binaries := make([]bool, len(n.Mappings)+1)
	for i := range n.Mappings {
		binaries[i+1] = pattern.MatchString(n.Mappings[i].File)
	}
	matches := func(line Line) bool { return functions[line.Function] }
	hidden := make([]bool, len(n.Locations)+1)
	for i := range n.Locations {
		l := &n.Locations[i]
		lines := n.LinesOf(l)
		shown := slices.ContainsFunc(lines, func(line Line) bool { return !matches(line) })
		hidden[i+1] = binaries[l.Mapping] || len(lines) > 0 && !shown
		if shown {
			l.NumLines = uint32(len(slices.DeleteFunc(lines, matches)))
		}
	}
	return hidden
}

// AddMarker adds a frame that stands for no code, and returns its location's id.
func (n *Names) AddMarker(name string) uint32 {
	n.Functions = append(n.Functions, Function{Name: name, SystemName: name})
	n.Locations = append(n.Locations, Location{FirstLine: uint32(len(n.Lines)), NumLines: 1})
	n.Lines = append(n.Lines, Line{Function: uint32(len(n.Functions))})
	return uint32(len(n.Locations))
}
