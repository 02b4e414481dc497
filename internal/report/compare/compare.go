package compare

import (
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// The two series of a comparison's profile.
const (
	seriesFP = iota
	seriesDWARF
)

// IsChain reports whether one of a comparison's stacks is a plain frame-pointer chain.
func IsChain(s *stacks.Stack) bool { return s.Series == seriesFP }

// A Comparison is the sink that compares the two methods on one recording.
type Comparison struct {
	// Stacks has both walks of each sample.
	Stacks *stacks.Table
	// Program is that of the first sample that could be judged, or nil.
	Program *module.Module

	sites *walk.Sites
	// Findings stay with their stacks until the end, since a file that they rest on may yet be refused.
	groups []group // in the order of their first samples
	// Most stacks are in one group. firstGroup has that, by stack id, and otherGroups the rest.
	firstGroup  []uint32
	otherGroups map[alike]int
}

// alike is what the samples of a group share.
type alike struct {
	stacks [2]uint32 // ids, by series
	finding
}

type group struct {
	alike
	samples int64
}

// New returns an empty comparison of walks over sites.
func New(sites *walk.Sites) *Comparison {
	return &Comparison{Stacks: new(stacks.Table), sites: sites, otherGroups: map[alike]int{}}
}

// Wants asks for nothing more, since each sample counts once.
func (c *Comparison) Wants() pipeline.Wants { return pipeline.Wants{} }

// Begin refuses a recording that cannot be walked both ways.
func (c *Comparison) Begin(h pipeline.Header) error {
	if !slices.ContainsFunc(h.Events, func(e *perfdata.Event) bool { return e.Has(perfdata.SampleStackUser) }) {
		return fmt.Errorf("%s has no stack copies, and comparing needs them; record with: perf record --call-graph dwarf COMMAND", h.Name)
	}
	return nil
}

// NewObserver returns an observer that walks each sample again, by its chain.
func (c *Comparison) NewObserver() pipeline.Observer[Note] {
	return (&observer{sites: c.sites}).observe
}

// Add counts samples.
func (c *Comparison) Add(samples []pipeline.Sample, notes []Note) {
	for i := range samples {
		if i%pairsAhead == 0 {
			c.prefetch(samples[i:min(i+pairsAhead, len(samples))], notes[i:])
		}
		s, note := &samples[i], &notes[i]
		key := alike{finding: note.finding}
		for series, w := range note.walks {
			id := c.Stacks.ID(w.key(s, series), w.sites, w.hash)
			c.Stacks.At(id).Count++
			key.stacks[series] = uint32(id)
		}
		c.group(key).samples++
		if c.Program == nil && note.class != unknown {
			c.Program = s.Space.Program
		}
	}
}

const pairsAhead = stacks.PrefetchGroup / 2

func (c *Comparison) prefetch(samples []pipeline.Sample, notes []Note) {
	hashes := make([]uint32, 0, stacks.PrefetchGroup)
	for i := range samples {
		for series, w := range notes[i].walks {
			hashes = append(hashes, w.key(&samples[i], series).Hash(w.hash))
		}
	}
	c.Stacks.Prefetch(hashes)
}

func (w *walked) key(s *pipeline.Sample, series int) stacks.Key {
	return stacks.Key{Thread: s.Thread.ID, Series: uint16(series), End: w.end}
}

// group returns the group of a sample whose stacks have just been added, making it if need be.
func (c *Comparison) group(key alike) *group {
	newer := int(max(key.stacks[seriesFP], key.stacks[seriesDWARF]))
	if newer >= len(c.firstGroup) {
		for len(c.firstGroup) <= newer {
			c.firstGroup = append(c.firstGroup, uint32(len(c.groups)))
		}
		c.groups = append(c.groups, group{alike: key})
	}
	if first := &c.groups[c.firstGroup[newer]]; first.alike == key {
		return first
	}
	at, known := c.otherGroups[key]
	if !known {
		at = len(c.groups)
		c.otherGroups[key] = at
		c.groups = append(c.groups, group{alike: key})
	}
	return &c.groups[at]
}

// AddColumns gives a profile of the comparison's stacks a column for each method, and one for the difference.
func AddColumns(p *model.Profile) {
	p.Series = []model.Series{seriesFP: {Name: "fp", Unit: "count"}, seriesDWARF: {Name: "dwarf", Unit: "count"}}
	p.Columns = []model.Column{
		{Type: "fp", Unit: "count", Factors: []int8{1, 0}},
		{Type: "dwarf", Unit: "count", Factors: []int8{0, 1}},
		{Type: "diff", Unit: "count", Factors: []int8{1, -1}},
	}
	p.Default = len(p.Columns) - 1
	p.Period = 1
}

// A blame is the samples whose chain broke at one site, and the first of them.
type blame struct {
	site    uint32
	cause   walk.Cause
	samples int64
	class   class
	example [2]*stacks.Stack // by series
}

// sum counts the samples of each class, and those blamed on each site in the order of their first samples.
// A sample that passed through a refused file was judged by the wrong code, so its class is unknown.
func (c *Comparison) sum(refused map[*module.Module]bool) (classes [numClasses]int64, blames []*blame) {
	endsInRefused := func(s *stacks.Stack) bool {
		frames := c.Stacks.Frames(s)
		return len(refused) > 0 && len(frames) > 0 && refused[c.sites.At(frames[len(frames)-1]).Module]
	}
	bySite := map[uint32]*blame{}
	for _, g := range c.groups {
		both := [2]*stacks.Stack{c.Stacks.At(int(g.stacks[0])), c.Stacks.At(int(g.stacks[1]))}
		if slices.ContainsFunc(both[:], endsInRefused) {
			g.class = unknown
		}
		classes[g.class] += g.samples
		if !g.class.blames() {
			continue
		}
		if bySite[g.culprit] == nil {
			bySite[g.culprit] = &blame{site: g.culprit, cause: g.cause, class: g.class, example: both}
			blames = append(blames, bySite[g.culprit])
		}
		bySite[g.culprit].samples += g.samples
	}
	return classes, blames
}
