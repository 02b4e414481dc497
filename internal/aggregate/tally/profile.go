package tally

import (
	"context"

	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/symbolize"
)

// Profile names the stacks and gives them their columns. Nothing may be added afterwards.
func (t *Tally) Profile(ctx context.Context, opts symbolize.Options) (*model.Profile, []symbolize.Usage, error) {
	if t.Stacks.Len() == 0 && t.session.Filter.Active() {
		return nil, nil, t.session.Filter.NothingMatched()
	}
	t.stitch()
	t.refuseMisfits()
	t.orderJIT()
	t.distrustJava()
	t.alignRoots()
	opts.Program = t.Program()
	p, usage, err := t.session.Profile(ctx, &t.Stacks, opts)
	if err == nil {
		t.addColumns(p)
		t.nameOpenWaits(p)
	}
	return p, usage, err
}

// addColumns keeps the series that have stacks, and gives each its count and its weight.
func (t *Tally) addColumns(p *model.Profile) {
	totals := make([]struct{ stacks, count, weight int64 }, len(t.Series))
	for i := range t.Stacks.Len() {
		s := t.Stacks.At(i)
		total := &totals[s.Series]
		total.stacks, total.count, total.weight = total.stacks+1, total.count+s.Count, total.weight+s.Weight
	}
	renumbered, first := make([]uint16, len(t.Series)), -1
	for i, total := range totals {
		if total.stacks > 0 || t.Stacks.Len() == 0 && i == 0 { // pprof needs a column even with no samples
			renumbered[i], p.Series = uint16(len(p.Series)), append(p.Series, t.Series[i])
			if first < 0 {
				first = i
			}
		}
	}
	for i := range t.Stacks.Len() {
		s := t.Stacks.At(i)
		s.Series = renumbered[s.Series]
	}

	for i, s := range p.Series {
		// Most samples of "perf record --off-cpu" are totals. They are counted, but only their weight means anything.
		p.Series[i].Derived = s.Derived || s.Name == session.OffCPU
		factors := make([]int8, len(p.Series))
		factors[i] = 1
		count := model.Column{Type: s.Name + "_samples", Unit: "count", Factors: factors}
		weight := model.Column{Type: s.Name, Unit: s.Unit, Weights: true, Factors: factors}
		if len(p.Series) == 1 {
			if count.Type = "samples"; s.Unit == "nanoseconds" && s.Name != session.OffCPU {
				weight.Type = "cpu"
			}
		}
		if !s.Derived {
			p.Columns = append(p.Columns, count)
		}
		if p.Columns = append(p.Columns, weight); i == 0 {
			p.Default = len(p.Columns) - 1
		}
	}
	if p.Period = int64(t.periods[first]); p.Series[0].Derived {
		p.Period = 1
	} else if p.Period == 0 {
		p.Period = max(totals[first].weight/max(totals[first].count, 1), 1)
	}
}
