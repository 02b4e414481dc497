package diff

import (
	"math"
	"slices"
)

// A cost is a sum of samples' weights, and its variance if they fell at random: the sum of their squares.
type cost struct{ weight, variance float64 }

// samples returns how many samples of equal weight would be as exact.
func (c cost) samples() float64 {
	if c.variance == 0 {
		return 0
	}
	return c.weight * c.weight / c.variance
}

// A change is one function's cost in both profiles.
type change struct {
	name          string
	before, after cost
}

func (c change) amount() float64 { return c.after.weight - c.before.weight }

// The constants were chosen with bench/noise.
const (
	// falseAlarms is how often counting alone may make any function of a pair seem to have grown.
	falseAlarms = 0.005
	// leastSamples is how many a function needs to be tested, or on each side to tell of the drift.
	leastSamples = 10
	// leastWitnesses is how many functions it takes to tell of the drift.
	leastWitnesses = 5
	// driftFactor is large because drift is uneven: a function that waits for memory moves far more than most.
	driftFactor = 10
	// leastDrift and mostDrift are shares of a function's mean cost. To triple is to change by all of that.
	leastDrift, mostDrift = 0.05, 1.0
	// realChange is a log ratio so far from the usual one that it is not taken for drift.
	realChange = 0.5
)

// noise says how far a function's cost may differ between two runs of the same program. That has two parts.
//
// Samples fall at random, which gives each cost a known variance. Many functions are tested
// at once, so each must pass a stricter limit (Bonferroni's).
//
// And the runs themselves drift, with caches, clock rates and the machine's other work. That is
// in proportion to a function's cost, and shows in how far the other functions disagree.
type noise struct {
	deviations float64 // how many standard deviations a change must exceed
	total      float64 // of each profile if they were normalized, and else 0

	witnesses map[string]scatter
	all       scatter
}

// A scatter is a weighted sum of squared log ratios, less what counting explains.
type scatter struct{ squares, weight float64 }

func newNoise(changes []change, normalized bool) *noise {
	n := &noise{witnesses: map[string]scatter{}}
	tested := 0
	for _, c := range changes {
		if c.isTested() {
			tested++
		}
		if normalized {
			n.total += c.before.weight
		}
	}
	n.deviations = math.Sqrt2 * math.Erfcinv(2*falseAlarms/float64(max(tested, 1)))
	n.measureDrift(changes)
	return n
}

func (c change) isTested() bool { return c.before.samples()+c.after.samples() >= leastSamples }

func (n *noise) measureDrift(changes []change) {
	witnesses := slices.DeleteFunc(slices.Clone(changes), func(c change) bool {
		return min(c.before.samples(), c.after.samples()) < leastSamples
	})
	if len(witnesses) == 0 {
		return
	}
	var ratios []float64
	for _, c := range witnesses {
		ratios = append(ratios, math.Log(c.after.weight/c.before.weight))
	}
	usual := slices.Sorted(slices.Values(ratios))[len(ratios)/2]
	var (
		moved []string // by more than counting explains
		rest  float64  // the scatter of the others
	)
	for i, c := range witnesses {
		const typical = 0.1 * 0.1 // variance of drift, which keeps the hottest function from outweighing all others
		off := ratios[i] - usual
		counting := 1/c.before.samples() + 1/c.after.samples()
		if math.Abs(off) > realChange+2*math.Sqrt(counting) {
			continue
		}
		weight := 1 / (counting + typical)
		s := scatter{weight * (off*off - counting), weight}
		n.witnesses[c.name] = s
		n.all.squares += s.squares
		n.all.weight += s.weight
		if off*off > n.deviations*n.deviations*counting {
			moved = append(moved, c.name)
		} else {
			rest += s.squares
		}
	}
	// Drift touches every function. Where a few have moved and the rest hardly at all, those few have really changed.
	const few, hardly = 4, 0.1
	if len(moved) > len(n.witnesses)/few || rest > hardly*n.all.squares {
		return
	}
	for _, name := range moved {
		n.all.squares -= n.witnesses[name].squares
		n.all.weight -= n.witnesses[name].weight
		delete(n.witnesses, name)
	}
}

// drift returns the share of its cost by which a function may drift. Its own change is no evidence of that.
func (n *noise) drift(name string) float64 {
	if len(n.witnesses) <= leastWitnesses {
		return leastDrift
	}
	own := n.witnesses[name]
	variance := max(n.all.squares-own.squares, 0) / (n.all.weight - own.weight)
	return min(max(driftFactor*math.Sqrt(variance), leastDrift), mostDrift)
}

func (n *noise) exceededBy(c change) bool {
	mean := (c.before.weight + c.after.weight) / 2
	rest := 1.0
	if n.total > 0 { // a share of a fixed total moves only as far as the rest gives way
		rest = max(1-mean/n.total, 0)
	}
	counting := n.deviations * math.Sqrt((c.before.variance+c.after.variance)*rest)
	const rounding = 0.5
	return c.isTested() && math.Abs(c.amount()) > counting+n.drift(c.name)*mean*rest+rounding
}
