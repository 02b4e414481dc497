package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
	"github.com/perfunwind/perfunwind/perfdata"
)

// The two series of a comparison's profile.
const (
	seriesFP = iota
	seriesDWARF
)

// Run compares the two methods on a recording. The profile has a column for each, and one for the difference.
func Run(ctx context.Context, s *session.Session, path string, naming symbolize.Options) (*Report, *model.Profile, error) {
	r, err := s.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	if !slices.ContainsFunc(r.Events, func(e *perfdata.Event) bool { return e.Has(perfdata.SampleStackUser) }) {
		return nil, nil, fmt.Errorf("%s has no stack copies, and comparing needs them; record with: perf record --call-graph dwarf COMMAND", r.Name)
	}
	copy(r.Needed, r.Wanted)
	c := &collector{blamed: map[uint32]*blame{}}
	newWorker := func() func([]replay.Item, *batch) {
		w := &worker{Walker: r.NewWalker(), sites: s.Sites}
		w.Track = true
		return w.walk
	}
	if err := replay.Run(ctx, &r.Source, s.Jobs, newWorker, c.collect); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	if c.table.Len() == 0 && s.Filter.Active() {
		return nil, nil, s.Filter.NothingMatched()
	}

	naming.Program = c.program
	if same := tally.Verify(&c.table, s.Sites)[c.program]; same != nil {
		naming.Program = same
	}
	p, _, err := s.Profile(ctx, &c.table, naming)
	if err != nil {
		return nil, nil, err
	}
	p.Series = []model.Series{seriesFP: {Name: "fp", Unit: "count"}, seriesDWARF: {Name: "dwarf", Unit: "count"}}
	p.Columns = []model.Column{
		{Type: "fp", Unit: "count", Factors: []int8{1, 0}},
		{Type: "dwarf", Unit: "count", Factors: []int8{0, 1}},
		{Type: "diff", Unit: "count", Factors: []int8{1, -1}},
	}
	p.Default, p.Period = len(p.Columns)-1, 1
	return newReport(c, p, s.Sites, r.Arch()), p, nil
}

type batch struct {
	frames  []uint32
	results []result // by item
}

type result struct {
	walks   [2]walked // by series
	class   class
	culprit uint32
	cause   walk.Cause
}

type walked struct {
	from, to int // its frames
	end      frame.End
	hash     uint64
}

// facts is what a worker has found out about a site.
type facts struct {
	walk.Traits
	cause               walk.Cause
	framed              bool
	hasTraits, hasCause bool
}

type worker struct {
	*walk.Walker
	sites     *walk.Sites
	facts     []facts // by site id
	pair      pair
	judgement judgement
}

func (w *worker) factsOf(id uint32) *facts {
	if int(id) >= len(w.facts) {
		w.facts = append(w.facts, make([]facts, int(id)+1-len(w.facts))...)
	}
	f := &w.facts[id]
	if !f.hasTraits {
		f.Traits, f.hasTraits = w.sites.Traits(id), true
	}
	return f
}

func (w *worker) walk(items []replay.Item, out *batch) {
	out.frames, out.results = out.frames[:0], slices.Grow(out.results[:0], len(items))[:len(items)]
	for item := range replay.Walked(items, w.Walker) {
		r := w.compare(w.Outcome(), out)
		for i := range r.walks {
			r.walks[i].hash = stacks.Hash(out.frames[r.walks[i].from:r.walks[i].to])
		}
		out.results[item] = r
	}
}

// keep copies the frames of the last walk into a batch.
func (w *worker) keep(out *batch, end frame.End) walked {
	from := len(out.frames)
	out.frames = append(out.frames, w.Frames...)
	return walked{from: from, to: len(out.frames), end: end}
}

func (w *worker) compare(outcome walk.Outcome, out *batch) result {
	dwarf := w.keep(out, outcome.End)
	hasGap := slices.ContainsFunc(w.Steps, func(s walk.Step) bool { return s.Gap })
	if user := len(w.Frames) - outcome.User; !w.HasCopy() || user == 0 || len(w.Steps) != user || hasGap {
		return result{walks: [2]walked{dwarf, dwarf}, class: unknown}
	}
	p := &w.pair
	*p = pair{dwarf: append(p.dwarf[:0], w.Steps...), dwarfEnd: outcome.End, root: -1}
	for i := 0; i < len(p.dwarf) && p.root < 0; i++ {
		if f := w.factsOf(p.dwarf[i].Site); f.Root && outcome.End == frame.Root {
			p.root, dwarf.to = i, dwarf.from+outcome.User+i+1
		} else if f.Inferred {
			p.inferred = true
		}
	}

	chain := w.Unwind(walk.Chain)
	fp := w.keep(out, chain.End)
	p.fp, p.fpEnd, p.strayed = w.Steps, chain.End, w.Strayed()
	j := &w.judgement
	p.judge(j)
	if fp.to = fp.from + chain.User + j.fp; j.class == same || j.fp < len(p.fp) {
		fp.end = frame.Root
	}

	r := result{walks: [2]walked{seriesFP: fp, seriesDWARF: dwarf}, class: j.class}
	if r.class.blames() {
		r.culprit, r.cause = w.culprit(j.gaps)
	}
	return r
}

// culprit picks the frame to blame. Code that was built without frame pointers
// comes before a leaf or a prologue, since it is what a rebuild will mend.
func (w *worker) culprit(gaps [][]walk.Step) (site uint32, cause walk.Cause) {
	for i, gap := range gaps {
		for j, step := range gap {
			f := w.factsOf(step.Site)
			if !f.hasCause {
				if f.framed, f.hasCause = w.Shape(step.Site) == walk.Framed, true; !f.framed {
					f.cause = w.sites.Cause(step.Site)
				}
			}
			// A leaf shows how it was built if it has put something else in the register.
			caller := gap[:j+2][j+1]
			if f.cause == walk.NoFramePointers || f.cause == walk.FramelessLeaf && caller.Core.FP != step.Core.FP {
				return step.Site, walk.NoFramePointers
			}
			if i+j == 0 {
				site, cause = step.Site, f.cause
			}
			if f.framed {
				break
			}
		}
	}
	return site, cause
}

// A blame is the samples whose chain broke at one site, and the first of them.
type blame struct {
	site    uint32
	cause   walk.Cause
	samples int64
	class   class
	example [2]*stacks.Stack // by series
}

type collector struct {
	table   stacks.Table
	classes [numClasses]int64
	blamed  map[uint32]*blame
	blames  []*blame // in the order of their first samples
	program *module.Module
}

func (c *collector) collect(items []replay.Item, b *batch) {
	for i := range items {
		r := &b.results[i]
		var added [2]*stacks.Stack
		for series, w := range r.walks {
			key := stacks.Key{Thread: items[i].Thread.ID, Series: uint16(series), End: w.end}
			added[series] = c.table.Add(key, b.frames[w.from:w.to], w.hash)
			added[series].Count++
		}
		if c.classes[r.class]++; c.program == nil && r.class != unknown {
			c.program = items[i].Space.Program
		}
		if !r.class.blames() {
			continue
		}
		if c.blamed[r.culprit] == nil {
			first := &blame{site: r.culprit, cause: r.cause, class: r.class, example: added}
			c.blamed[r.culprit], c.blames = first, append(c.blames, first)
		}
		c.blamed[r.culprit].samples++
	}
}
