package tally

import (
	"math"

	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/perfdata"
)

// maxSeries is as many as a stacks.Key can tell apart.
const maxSeries = math.MaxUint16 + 1

// A series is the stacks of one kind of event, in all recordings.
type series struct {
	kind    pipeline.EventKind
	isTime  bool   // its weights are nanoseconds
	sampled bool   // it has an event, and is not only derived from switches
	period  uint64 // what that event was asked for, or 0
}

// A seriesList numbers series in the order in which they are met.
type seriesList struct {
	all    []series
	byKind map[pipeline.EventKind]int
}

func (l *seriesList) index(kind pipeline.EventKind) int {
	if l.byKind == nil {
		l.byKind = map[pipeline.EventKind]int{}
	}
	if _, known := l.byKind[kind]; !known {
		l.byKind[kind] = len(l.all)
		l.all = append(l.all, series{kind: kind})
	}
	return l.byKind[kind]
}

// sampled returns the series of an event.
func (l *seriesList) sampled(kind pipeline.EventKind, e *perfdata.Event) uint16 {
	i := l.index(kind)
	s := &l.all[i]
	s.isTime = s.isTime || e.IsClock() || e.IsOffCPU()
	if !s.sampled {
		s.sampled = true
		s.period = e.Period
		if e.IsClock() && e.Frequency > 0 {
			s.period = 1e9 / e.Frequency
		}
	}
	return uint16(i)
}

// offCPU returns the series of the waits that switches give.
func (l *seriesList) offCPU() uint16 {
	i := l.index(pipeline.OffCPUKind)
	l.all[i].isTime = true
	return uint16(i)
}

type total struct{ stacks, count, weight int64 }

// AddColumns gives a profile of the tally's stacks a count and a weight for each series that has any.
// It drops the other series, and so renumbers those in the stacks' keys. Nothing may be added afterwards.
func (t *Tally) AddColumns(p *model.Profile, names *pipeline.EventNames) {
	kept, totals := t.dropEmptySeries()
	for i, s := range kept {
		name := names.Name(s.kind)
		unit := "count"
		if s.isTime {
			unit = "nanoseconds"
		}
		// Most samples of "perf record --off-cpu" are totals. They are counted, but only their weight means anything.
		isOffCPU := name == pipeline.OffCPU
		p.Series = append(p.Series, model.Series{Name: name, Unit: unit, Derived: isOffCPU})

		factors := make([]int8, len(kept))
		factors[i] = 1
		count := model.Column{Type: name + "_samples", Unit: "count", Factors: factors}
		weight := model.Column{Type: name, Unit: unit, Weights: true, Factors: factors}
		if len(kept) == 1 {
			count.Type = "samples"
			if s.isTime && !isOffCPU {
				weight.Type = "cpu"
			}
		}
		if s.sampled {
			p.Columns = append(p.Columns, count)
		}
		p.Columns = append(p.Columns, weight)
		if i == 0 {
			p.Default = len(p.Columns) - 1
		}
	}
	switch {
	case p.Series[0].Derived:
		p.Period = 1
	case kept[0].period != 0:
		p.Period = int64(kept[0].period)
	default:
		p.Period = max(totals[0].weight/max(totals[0].count, 1), 1)
	}
}

// dropEmptySeries returns the series that have stacks, and their totals.
func (t *Tally) dropEmptySeries() (kept []series, totals []total) {
	all := make([]total, len(t.series.all))
	for i := range t.Stacks.Len() {
		s := t.Stacks.At(i)
		sum := &all[s.Series]
		sum.stacks++
		sum.count += s.Count
		sum.weight += s.Weight
	}
	renumbered := make([]uint16, len(all))
	for i, sum := range all {
		if sum.stacks > 0 || t.Stacks.Len() == 0 && i == 0 { // pprof needs a column even with no samples
			renumbered[i] = uint16(len(kept))
			kept = append(kept, t.series.all[i])
			totals = append(totals, sum)
		}
	}
	for i := range t.Stacks.Len() {
		s := t.Stacks.At(i)
		s.Series = renumbered[s.Series]
	}
	return kept, totals
}
