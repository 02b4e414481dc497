package saved

import (
	"errors"
	"fmt"
	"slices"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Filter drops the samples and columns that a filter does not take. spec is what the filter was made from.
// It refuses a filter that asks what the profile does not say.
func Filter(p *pprof.Profile, spec filter.Spec, f *filter.Filter) error {
	switch {
	case spec.Time != "":
		return errors.New("--time needs the recording: a saved profile does not have its samples' times")
	case spec.CPU != "":
		return errors.New("--cpu needs the recording: a saved profile does not have its samples' CPUs")
	}
	for _, by := range []struct{ label, value string }{{"pid", spec.PID}, {"tid", spec.TID}, {"comm", spec.Comm}, {"cgroup", spec.Cgroup}} {
		has := func(s *pprof.Sample) bool { return len(s.Label[by.label])+len(s.NumLabel[by.label]) > 0 }
		if by.value != "" && len(p.Sample) > 0 && !slices.ContainsFunc(p.Sample, has) {
			return fmt.Errorf("--%s: the profile's samples have no %[1]s label", by.label)
		}
	}
	if spec.Event != "" {
		keepEvents(p, f)
	}
	threads := map[space.Thread]*space.Thread{}
	p.Sample = slices.DeleteFunc(p.Sample, func(s *pprof.Sample) bool {
		key := threadOf(s)
		if threads[key] == nil {
			numbered := key
			numbered.ID = uint32(len(threads))
			threads[key] = &numbered
		}
		return !f.HasThread(new(perfdata.Record), threads[key]) || f.ByBinary() && !f.HasBinary(sampledBinary(s)) ||
			!slices.ContainsFunc(s.Value, func(v int64) bool { return v != 0 })
	})
	return nil
}

// sampledBinary returns the path of the binary in which a sample was taken, or "".
func sampledBinary(s *pprof.Sample) string {
	if len(s.Location) == 0 || s.Location[0].Mapping == nil {
		return ""
	}
	return s.Location[0].Mapping.File
}

// keepEvents keeps the columns of the events that are wanted, or of the profile's other sample types.
func keepEvents(p *pprof.Profile, f *filter.Filter) {
	var kept []int
	for _, s := range seriesOf(p) {
		names := []string{p.SampleType[s.weight].Type}
		if names[0] == "cpu" {
			names = append(names, "cpu-clock", "task-clock")
		}
		switch {
		case s.count != none && !isSamples(p.SampleType[s.count]) && f.Event(p.SampleType[s.count].Type):
			kept = append(kept, s.count)
			if f.Event(names...) {
				kept = append(kept, s.weight)
			}
		case !f.Event(names...):
		case s.count != none:
			kept = append(kept, s.count, s.weight)
		default:
			kept = append(kept, s.weight)
		}
	}
	if len(kept) == 0 {
		p.Sample = nil
		return
	}
	if !slices.Contains(kept, defaultColumn(p)) {
		p.DefaultSampleType = p.SampleType[kept[len(kept)-1]].Type
	}
	p.SampleType = pick(p.SampleType, kept)
	for _, s := range p.Sample {
		s.Value = pick(s.Value, kept)
	}
}

func pick[T any](all []T, indexes []int) (picked []T) {
	for _, i := range indexes {
		picked = append(picked, all[i])
	}
	return picked
}

// DropKernel drops kernel frames, which leaves their cost on the user frame. A stack that has no other stays as it is.
func DropKernel(p *pprof.Profile) {
	inKernel := func(l *pprof.Location) bool { return isKernel(l.Mapping) }
	for _, s := range p.Sample {
		if slices.ContainsFunc(s.Location, func(l *pprof.Location) bool { return !inKernel(l) }) {
			s.Location = slices.DeleteFunc(s.Location, inKernel)
		}
	}
}
