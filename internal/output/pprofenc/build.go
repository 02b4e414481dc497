package pprofenc

import (
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Build returns what pprof would parse from the output of Write. Its samples share nothing that can be changed.
func Build(p *model.Profile, jobs int) (*pprof.Profile, error) {
	out := &pprof.Profile{PeriodType: new(pprof.ValueType), Period: p.Period, DurationNanos: int64(p.Duration)}
	for i, c := range p.Columns {
		column := &pprof.ValueType{Type: valid(c.Type), Unit: valid(c.Unit)}
		out.SampleType = append(out.SampleType, column)
		if i == p.Default {
			*out.PeriodType = *column
			out.DefaultSampleType = column.Type
		}
	}
	if !p.Start.IsZero() {
		out.TimeNanos = p.Start.UnixNano()
	}
	for _, comment := range p.Comments {
		out.Comments = append(out.Comments, valid(comment))
	}
	out.Mapping = buildMappings(p)
	out.Function = buildFunctions(p)
	out.Location = buildLocations(p, out)

	parts := make([][]*pprof.Sample, (p.Stacks.Len()+samplesPerPart-1)/samplesPerPart)
	err := work.Each(jobs, len(parts), func(i int) {
		parts[i] = buildSamples(p, out.Location, i*samplesPerPart, min((i+1)*samplesPerPart, p.Stacks.Len()))
	})
	if err != nil {
		return nil, err
	}
	out.Sample = slices.Concat(parts...)
	return out, nil
}

// pointersTo returns pointers to n new values, which are allocated as one.
func pointersTo[T any](n int) []*T {
	values, pointers := make([]T, n), make([]*T, n)
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}

func buildMappings(p *model.Profile) []*pprof.Mapping {
	all := pointersTo[pprof.Mapping](len(p.Mappings))
	for i, m := range p.Mappings {
		*all[i] = pprof.Mapping{
			ID: uint64(i + 1), Start: m.Start, Limit: m.Limit, Offset: m.Offset, File: valid(m.File), BuildID: valid(m.BuildID),
			HasFunctions: m.Functions, HasFilenames: m.Lines, HasLineNumbers: m.Lines, HasInlineFrames: m.Inlines,
		}
		if symbol, ok := strings.CutPrefix(all[i].File, perfdata.KernelName); ok {
			all[i].KernelRelocationSymbol = symbol
		}
	}
	return all
}

func buildFunctions(p *model.Profile) []*pprof.Function {
	all := pointersTo[pprof.Function](len(p.Functions))
	for i, f := range p.Functions {
		*all[i] = pprof.Function{
			ID: uint64(i + 1), Name: valid(f.Name), SystemName: valid(f.SystemName), Filename: valid(f.File), StartLine: int64(f.StartLine),
		}
	}
	return all
}

func buildLocations(p *model.Profile, out *pprof.Profile) []*pprof.Location {
	all := pointersTo[pprof.Location](len(p.Locations))
	for i, built := range all {
		l := &p.Locations[i]
		*built = pprof.Location{ID: uint64(i + 1), Address: l.Address, Line: make([]pprof.Line, l.NumLines)}
		if l.Mapping != 0 {
			built.Mapping = out.Mapping[l.Mapping-1]
		}
		for j, line := range p.LinesOf(l) {
			built.Line[j] = pprof.Line{Function: out.Function[line.Function-1], Line: int64(line.Number)}
		}
	}
	return all
}

// buildSamples returns the samples of the stacks from start up to end.
func buildSamples(p *model.Profile, locations []*pprof.Location, start, end int) []*pprof.Sample {
	all, n := pointersTo[pprof.Sample](end-start), 0
	var ids []uint32
	for i := start; i < end; i++ {
		stack := p.Stacks.At(i)
		if isEmpty(stack) {
			continue
		}
		s := all[n]
		n++
		ids = p.Stack(ids[:0], stack)
		s.Location = make([]*pprof.Location, len(ids))
		for j, id := range ids {
			s.Location[j] = locations[id-1]
		}
		s.Value = make([]int64, len(p.Columns))
		for c := range p.Columns {
			s.Value[c] = p.Columns[c].Value(stack)
		}
		addLabels(s, p.Threads[stack.Thread])
	}
	return all[:n]
}

func addLabels(s *pprof.Sample, t *space.Thread) {
	s.NumLabel = map[string][]int64{"pid": {int64(t.PID)}, "tid": {int64(t.TID)}}
	add := func(labels *map[string][]string, key, value string) {
		if *labels == nil {
			*labels = map[string][]string{}
		}
		(*labels)[key] = []string{valid(value)}
	}
	if t.Comm != "" {
		add(&s.Label, "comm", t.Comm)
	}
	if t.Cgroup != "" {
		add(&s.Label, "cgroup", t.Cgroup)
	}
	// See idLabel.
	if t.PID == 0 {
		add(&s.NumUnit, "pid", "pid")
	}
	if t.TID == 0 {
		add(&s.NumUnit, "tid", "tid")
	}
}
