package top

import (
	"math"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A Standout is a function that has much more of one slice than of the others.
type Standout struct {
	Name  string  `json:"name"`
	Share float64 `json:"share"` // of the slice's weight, from 0 to 1, with all that it calls
	Usual float64 `json:"usual"` // the same, of the rest of the recording
}

// What it takes to stand out. A table tests thousands of functions in each slice, so chance must be ruled out widely.
const (
	leastExcess  = 0.1
	leastSigmas  = 5
	leastMoments = 5
)

// costs is the total cost of each function in some stacks.
type costs struct {
	profile *model.Profile
	index   *Index
	sum     float64
	totals  []float64 // by row
	heights []float64 // by row: the sum of its distances from the leaves, by weight
	seen    []int     // by row, the last stack that counted it, since a recursive function counts once
	stacks  int
}

func newCosts(p *model.Profile, index *Index) *costs {
	n := len(index.Names)
	return &costs{profile: p, index: index, totals: make([]float64, n), heights: make([]float64, n), seen: make([]int, n)}
}

func (c *costs) reset(weights []int64, ids []uint32) {
	c.sum = 0
	clear(c.totals)
	clear(c.heights)
	var locations []uint32
	for i, id := range ids {
		weight := float64(weights[i])
		c.sum += weight
		c.stacks++
		locations = c.profile.Stack(locations[:0], c.profile.Stacks.At(int(id)))
		height := 0.0
		for _, location := range locations {
			for _, row := range c.index.at(location) {
				if c.seen[row] != c.stacks {
					c.seen[row] = c.stacks
					c.totals[row] += weight
					c.heights[row] += weight * height
				}
				height++
			}
		}
	}
}

// findStandouts returns what stands out in each slice, or nil.
func findStandouts(p *model.Profile, slices []tally) []*Standout {
	index := NewIndex(p, Function)
	var whole tally
	for _, slice := range slices {
		for id, weight := range slice.weights {
			whole.add(id, weight)
		}
	}
	all, one := newCosts(p, index), newCosts(p, index)
	all.reset(whole.sorted())
	standouts := make([]*Standout, len(slices))
	for i, slice := range slices {
		if slice.moments >= leastMoments {
			one.reset(slice.sorted())
			standouts[i] = one.standout(all, slice.moments)
		}
	}
	return standouts
}

// standout returns the innermost function that explains at least half of the greatest excess: its callers all grow with it.
func (c *costs) standout(all *costs, moments int) *Standout {
	shares := func(row int) (share, usual float64) {
		return c.totals[row] / c.sum, (all.totals[row] - c.totals[row]) / max(all.sum-c.sum, 1)
	}
	excess := func(row int) float64 {
		share, usual := shares(row)
		mean := (share + usual) / 2
		if share-usual < max(leastExcess, leastSigmas*math.Sqrt(mean*(1-mean)/float64(moments))) {
			return 0
		}
		return share - usual
	}
	greatest := 0.0
	for row := range c.totals {
		greatest = max(greatest, excess(row))
	}
	if greatest == 0 || c.sum == all.sum {
		return nil
	}
	var best *Standout
	lowest := math.Inf(1)
	for row, total := range c.totals {
		if excess(row) >= greatest/2 && c.heights[row]/total < lowest {
			lowest = c.heights[row] / total
			best = &Standout{Name: c.index.Names[row]}
			best.Share, best.Usual = shares(row)
		}
	}
	return best
}
