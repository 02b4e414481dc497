package top

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// Time is the kind of row that is a slice of the recording.
const Time By = "time"

// A Slice is what only a row by time has. The row's name is the value of --time that selects it.
type Slice struct {
	Start  int64 `json:"start"` // in nanoseconds, from the first slice's
	Length int64 `json:"length"`
	// Busy is the weight for each nanosecond, without the idle task's: for a clock, how many CPUs were in use.
	Busy     float64   `json:"busy"`
	Standout *Standout `json:"standout,omitempty"`
}

// A tally is the cost of one slice, by stack.
type tally struct {
	weights map[uint32]int64
	moments int
}

// ByTime cuts a profile that has a timeline into at most n slices of a round length.
func ByTime(p *model.Profile, n int) *Table {
	t := newTable(p, Time)
	column := &p.Columns[p.Default]
	first, last := p.Timeline.Span()
	origin, width := grid(first, last, uint64(n))
	t.Rows = make([]Row, (last-origin)/width+1)
	tallies := make([]tally, len(t.Rows))
	busy := make([]int64, len(t.Rows))
	endsShort := make([]bool, len(t.Rows)) // a sample is right on its end, which --time would take in
	for m := range p.Timeline.All() {
		s := p.Stacks.At(int(m.Stack))
		if column.Factors[s.Series] == 0 {
			continue
		}
		t.waits = p.Series[s.Series].Derived
		i := (m.Time - origin) / width
		if i > 0 && (m.Time-origin)%width == 0 && !t.waits {
			endsShort[i-1] = true
		}
		for left := m.Weight; left > 0 && int(i) < len(t.Rows); i++ {
			part := left
			if t.waits { // which go on into later slices
				part = min(left, int64(origin+(i+1)*width-max(m.Time, origin+i*width)))
			}
			left -= part
			t.Rows[i].Self += part
			t.Total += part
			tallies[i].add(m.Stack, part)
			if p.Threads[s.Thread].TID != 0 {
				busy[i] += part
			}
		}
	}

	standouts := findStandouts(p, tallies)
	for i := range t.Rows {
		from := origin + uint64(i)*width
		to := min(from+width, (last+999)/1000*1000)
		length := max(to-max(from, first), 1)
		if endsShort[i] {
			to--
		}
		r := &t.Rows[i]
		r.Name = seconds(p.Timeline.Recorded(from)) + "," + seconds(p.Timeline.Recorded(to))
		r.Total = r.Self
		r.Slice = &Slice{Start: int64(from - origin), Length: int64(length), Standout: standouts[i]}
		if !t.waits { // a sample weighs what came before it, which a sliver is too short to hold
			length = max(length, min(width, uint64(max(p.Period, 0))))
		}
		r.Busy = float64(busy[i]) / float64(length)
	}
	return t
}

func (t *tally) add(stack uint32, weight int64) {
	if t.weights == nil {
		t.weights = map[uint32]int64{}
	}
	t.weights[stack] += weight
	t.moments++
}

// sorted returns the stacks in order, so that sums of floats come out the same each time.
func (t *tally) sorted() (weights []int64, stacks []uint32) {
	stacks = slices.Sorted(maps.Keys(t.weights))
	for _, id := range stacks {
		weights = append(weights, t.weights[id])
	}
	return weights, stacks
}

// grid returns the start and the least length, of 1, 2, 5, 10... microseconds, with which n slices cover a span.
func grid(first, last, n uint64) (origin, width uint64) {
	for power := uint64(1e3); ; power *= 10 {
		origin = first - first%min(power, 1e6)
		for _, digit := range []uint64{1, 2, 5} {
			width = digit * power
			if (last-origin)/width < n || width == 5e18 {
				return origin, width
			}
		}
	}
}

// seconds has as many of 3, 6 or 9 decimals as it takes to be exact.
func seconds(ns uint64) string {
	exact := fmt.Sprintf("%d.%09d", ns/1e9, ns%1e9)
	return strings.TrimSuffix(strings.TrimSuffix(exact, "000"), "000")
}
