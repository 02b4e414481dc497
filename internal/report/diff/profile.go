package diff

import (
	"cmp"
	"fmt"
	"math"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// Profile returns both profiles as one, with the columns before, after and diff.
func (p *Pair) Profile() *model.Profile {
	unit := p.before.column.Unit
	both := &model.Profile{
		Stacks: new(stacks.Table),
		Series: []model.Series{{Name: "before", Unit: unit}, {Name: "after", Unit: unit}},
		Columns: []model.Column{
			{Type: "before", Unit: unit, Weights: true, Factors: []int8{1, 0}},
			{Type: "after", Unit: unit, Weights: true, Factors: []int8{0, 1}},
			{Type: "diff", Unit: unit, Weights: true, Factors: []int8{-1, 1}},
		},
		Default: 2, Period: p.before.Period,
		Comments: []string{"the change in " + p.before.column.Type},
	}
	if p.normalized {
		both.Comments = append(both.Comments, fmt.Sprintf("after is scaled by %.3g", p.after.scale))
	}
	p.before.addTo(both, 0)
	p.after.addTo(both, 1)
	return both
}

// addTo adds the side's stacks to a profile, as one of its series.
func (s side) addTo(p *model.Profile, series uint16) {
	firstSite := uint32(len(p.Locations))
	firstThread := uint32(len(p.Threads))
	appendNames(&p.Names, &s.Names)
	for _, t := range s.Threads {
		thread := *t
		thread.ID += firstThread
		p.Threads = append(p.Threads, &thread)
	}

	var (
		frames []uint32
		owed   float64 // what rounding has left over, so that many small weights still add up
	)
	for i := range s.Stacks.Len() {
		stack := s.Stacks.At(i)
		if s.column.Value(stack) == 0 {
			continue
		}
		frames = s.Stack(frames[:0], stack)
		for j := range frames {
			frames[j] += firstSite - 1
		}
		owed += float64(s.column.Value(stack)) * s.scale
		weight := max(math.Round(owed), 0)
		owed -= weight
		added := p.Stacks.Add(stacks.Key{Thread: firstThread + stack.Thread, Series: series, End: frame.Root}, frames, stacks.Hash(frames))
		added.Count += stack.Count
		added.Weight += int64(weight)
	}
}

// appendNames adds more to n, with a site for each of its locations.
func appendNames(n, more *model.Names) {
	for i, id := range more.GuessLocations {
		if id != 0 {
			n.GuessLocations[i] = cmp.Or(n.GuessLocations[i], id+uint32(len(n.Locations)))
		}
	}
	for _, l := range more.Locations {
		if l.Mapping != 0 {
			l.Mapping += uint32(len(n.Mappings))
		}
		l.FirstLine += uint32(len(n.Lines))
		n.Locations = append(n.Locations, l)
		n.SiteLocations = append(n.SiteLocations, uint32(len(n.Locations)))
	}
	for _, line := range more.Lines {
		line.Function += uint32(len(n.Functions))
		n.Lines = append(n.Lines, line)
	}
	n.Mappings = append(n.Mappings, more.Mappings...)
	n.Functions = append(n.Functions, more.Functions...)
}
