package saved

import (
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A series is the columns that measure one thing: a weight, and perhaps a count before it.
type series struct{ count, weight int }

const none = -1

// seriesOf pairs a profile's columns, as in samples and cpu, or inuse_objects and inuse_space.
func seriesOf(p *pprof.Profile) (all []series) {
	for i := 0; i < len(p.SampleType); i++ {
		s := series{none, i}
		if i+1 < len(p.SampleType) && isCount(p.SampleType[i]) && !isCount(p.SampleType[i+1]) {
			s = series{i, i + 1}
			i++
		}
		all = append(all, s)
	}
	return all
}

func isCount(t *pprof.ValueType) bool {
	return t.Unit == "count" && (isSamples(t) || strings.HasSuffix(t.Type, "objects") || t.Type == "contentions")
}

func isSamples(t *pprof.ValueType) bool { return strings.HasSuffix(t.Type, "samples") }

// values returns what a sample counts and weighs in the series.
func (s series) values(p *pprof.Profile, sample *pprof.Sample) (count, weight int64) {
	weight = sample.Value[s.weight]
	switch {
	case s.count != none:
		return sample.Value[s.count], weight
	case p.SampleType[s.weight].Unit == "count":
		return weight, weight
	}
	return 0, weight
}

// defaultColumn returns the column that pprof shows.
func defaultColumn(p *pprof.Profile) int {
	if i := slices.IndexFunc(p.SampleType, func(t *pprof.ValueType) bool { return t.Type == p.DefaultSampleType }); i >= 0 {
		return i
	}
	return len(p.SampleType) - 1
}

// addColumns gives the model the profile's columns, and returns where each of its series is in the profile.
func addColumns(m *model.Profile, p *pprof.Profile) ([]series, error) {
	all := seriesOf(p)
	sign := differenceSign(p)
	if sign != 0 {
		all = all[:2]
	}
	m.Default = defaultColumn(p)
	for i, s := range all {
		factors := make([]int8, len(all))
		factors[i] = 1
		if s.count != none {
			m.Columns = append(m.Columns, model.Column{Type: p.SampleType[s.count].Type, Unit: "count", Factors: factors})
		}
		weight := p.SampleType[s.weight]
		m.Columns = append(m.Columns, model.Column{Type: weight.Type, Unit: weight.Unit, Weights: true, Factors: factors})

		// Folded lines are those of each sampled event. Of other things, such as a heap's two measures, they show the default.
		isEvent := s.count != none && isSamples(p.SampleType[s.count])
		isShown := isEvent || sign != 0 || m.Default == s.weight || m.Default == s.count
		m.Series = append(m.Series, model.Series{Name: weight.Type, Unit: weight.Unit, Derived: !isShown || weight.Type == offCPU})
	}
	if sign != 0 {
		m.Columns = append(m.Columns, model.Column{Type: "diff", Unit: p.SampleType[2].Unit, Weights: true, Factors: []int8{sign, -sign}})
	}
	for _, sample := range p.Sample {
		for _, s := range all {
			if count, weight := s.values(p, sample); count < 0 || weight < 0 {
				return nil, &NegativeError{p}
			}
		}
	}
	return all, nil
}

// A NegativeError is the error for a sound Profile that the model cannot hold.
type NegativeError struct{ Profile *pprof.Profile }

func (*NegativeError) Error() string {
	return "the profile has negative values, as pprof's differences do; read it with perfunwind pprof"
}

const offCPU = "off-cpu"

// differenceSign recognizes what compare and diff write: two columns, and a third that is
// the first minus the second (1) or the reverse (-1). It returns 0 for any other profile.
func differenceSign(p *pprof.Profile) int8 {
	if len(p.SampleType) != 3 || len(seriesOf(p)) != 3 || p.SampleType[2].Type != "diff" {
		return 0
	}
	for _, sign := range []int8{1, -1} {
		differs := func(s *pprof.Sample) bool { return s.Value[2] != int64(sign)*(s.Value[0]-s.Value[1]) }
		if !slices.ContainsFunc(p.Sample, differs) {
			return sign
		}
	}
	return 0
}
