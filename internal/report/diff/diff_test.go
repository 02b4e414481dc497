package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// profileOf returns a profile in which function "fN" has counts[N] samples.
func profileOf(event string, counts ...int64) *model.Profile {
	const period = 1000
	p := &model.Profile{
		Stacks: new(stacks.Table), Threads: []*space.Thread{{}}, Series: []model.Series{{Name: event, Unit: "count"}},
		Columns: []model.Column{{Type: event, Unit: "count", Weights: true, Factors: []int8{1}}},
	}
	for i, n := range counts {
		p.SiteLocations = append(p.SiteLocations, p.AddMarker(fmt.Sprint("f", i)))
		frames := []uint32{uint32(i)}
		s := p.Stacks.Add(stacks.Key{}, frames, stacks.Hash(frames))
		s.Count = n
		s.Weight = n * period
	}
	return p
}

func pairOf(t *testing.T, before, after []int64, normalize bool) *Pair {
	t.Helper()
	pair, err := NewPair(profileOf("cycles", before...), profileOf("cycles", after...), normalize)
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

// simulate returns some 10,000 samples of 200 functions, each of which drifts by so much.
func simulate(random *rand.Rand, drift float64) (counts []int64) {
	for i := range 200 {
		mean := 1700 / float64(i+1) * math.Exp(drift*random.NormFloat64())
		counts = append(counts, int64(max(mean+math.Sqrt(mean)*random.NormFloat64(), 0)))
	}
	return counts
}

func TestSimulatedRuns(t *testing.T) {
	for _, drift := range []float64{0, 0.05} {
		random := rand.New(rand.NewPCG(1, 2))
		alarms, found := 0, 0
		for range 40 {
			before := simulate(random, drift)
			after := simulate(random, drift)
			alarms += len(pairOf(t, before, after, true).Table().Grown(1))
			after[9] += 300
			table := pairOf(t, before, after, true).Table()
			if drift == 0 && len(table.Grown(1)) != 1 {
				t.Errorf("the gate sees %v, want f9", table.Grown(1))
			}
			if table.Rows[0].Name == "f9" {
				found++
			}
		}
		if alarms > 1 || found < 38 {
			t.Errorf("drift %v: %d false alarms and %d regressions found in 40 pairs", drift, alarms, found)
		}
	}
}

func TestRealChangesDoNotHideEachOther(t *testing.T) {
	before := []int64{1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000}
	after := []int64{2000, 3000, 400, 1400, 1000, 1000, 1000, 1000, 1000, 1000}
	table := pairOf(t, before, after, false).Table()
	table.Keep(1)
	if grown := table.Grown(5); len(grown) != 2 || grown[0].Name != "f1" || grown[1].Name != "f0" {
		t.Errorf("got %v, want f1 and f0", grown)
	}
}

func TestProfileIsNormalized(t *testing.T) {
	p := pairOf(t, []int64{10, 30}, []int64{60, 20}, true).Profile()
	got := map[string]int64{}
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		got[p.FrameNames(p.Stack(nil, s)[0])[0]] += p.Columns[p.Default].Value(s)
	}
	if got["f0"] != 20000 || got["f1"] != -20000 {
		t.Errorf("got %v, want 20000 moved from f1 to f0", got)
	}
}

func TestRefusals(t *testing.T) {
	for want, after := range map[string]*model.Profile{
		"cycles (count), and the second page-faults": profileOf("page-faults", 5),
		"no samples": profileOf("cycles"),
	} {
		if _, err := NewPair(profileOf("cycles", 5), after, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
