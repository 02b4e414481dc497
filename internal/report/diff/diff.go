// Package diff says what changed between two profiles, and which changes are more than noise.
package diff

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/report/top"
)

// A Table is the self cost of each function in two profiles. The largest change is first,
// but all that are noise come after all that are not: a hot function's noise can exceed a real change in another.
type Table struct {
	Event  string `json:"event"`
	Unit   string `json:"unit"`
	Before int64  `json:"before"`
	After  int64  `json:"after"`
	// Scale is what the second profile's weights were multiplied by.
	Scale float64 `json:"scale"`
	Rows  []Row   `json:"rows"`

	omitted []Row
}

// A Row is a function's self cost.
type Row struct {
	Name        string `json:"name"`
	Before      int64  `json:"before"`
	After       int64  `json:"after"`
	Significant bool   `json:"significant"` // the change is more than noise
}

func (r Row) change() int64 { return r.After - r.Before }

// A Pair is two profiles, and the event by which they are compared.
type Pair struct {
	before, after side
	normalized    bool
}

// A side is one profile of a pair.
type side struct {
	*model.Profile
	column *model.Column
	total  int64 // before scaling
	scale  float64
}

// NewPair chooses the first profile's default event, which the second must have too.
// To normalize is to scale the second to the total of the first.
func NewPair(before, after *model.Profile, normalize bool) (*Pair, error) {
	column := &before.Columns[before.Default]
	match := after.Default
	if !sameEvent(column, &after.Columns[match]) {
		match = slices.IndexFunc(after.Columns, func(c model.Column) bool { return sameEvent(column, &c) })
	}
	if match < 0 {
		return nil, fmt.Errorf("cannot compare different events: the first profile has %s, and the second %s", events(before), events(after))
	}
	p := &Pair{before: newSide(before, column), after: newSide(after, &after.Columns[match]), normalized: normalize}
	for _, s := range []side{p.before, p.after} {
		if slices.Contains(s.column.Factors, -1) {
			return nil, errors.New("cannot compare a profile that is itself a difference")
		}
		if s.total == 0 { // which a gate must not take for an improvement
			return nil, fmt.Errorf("cannot compare a profile that has no samples of %s", text.Plain(s.column.Type))
		}
	}
	if normalize {
		p.after.scale = float64(p.before.total) / float64(p.after.total)
	}
	return p, nil
}

func newSide(p *model.Profile, column *model.Column) side {
	s := side{Profile: p, column: column, scale: 1}
	for i := range p.Stacks.Len() {
		s.total += column.Value(p.Stacks.At(i))
	}
	return s
}

// sameEvent takes perf's two clocks, and Go's profiler, for one: they all measure time on a CPU.
func sameEvent(a, b *model.Column) bool {
	isCPUTime := func(c *model.Column) bool { return c.Type == "cpu" || c.Type == "cpu-clock" || c.Type == "task-clock" }
	return a.Unit == b.Unit && (a.Type == b.Type || isCPUTime(a) && isCPUTime(b))
}

func events(p *model.Profile) string {
	var names []string
	for _, s := range p.Series {
		names = append(names, s.Name+" ("+s.Unit+")")
	}
	return text.Plain(strings.Join(names, " and "))
}

// Table compares the profiles function by function.
func (p *Pair) Table() *Table {
	costs := map[string]*change{}
	of := func(name string) *change {
		if costs[name] == nil {
			costs[name] = &change{name: name}
		}
		return costs[name]
	}
	for name, c := range p.before.selfCosts() {
		of(name).before = c
	}
	for name, c := range p.after.selfCosts() {
		of(name).after = c
	}
	changes := make([]change, 0, len(costs))
	for _, c := range costs {
		changes = append(changes, *c)
	}
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(math.Abs(b.amount()), math.Abs(a.amount())), strings.Compare(a.name, b.name))
	})

	t := &Table{Event: p.before.column.Type, Unit: p.before.column.Unit, Before: p.before.total, Scale: p.after.scale, Rows: []Row{}}
	t.After = int64(math.Round(float64(p.after.total) * p.after.scale))
	noise := newNoise(changes, p.normalized)
	var within []Row
	for _, c := range changes {
		row := Row{c.name, int64(math.Round(c.before.weight)), int64(math.Round(c.after.weight)), noise.exceededBy(c)}
		if row.Significant {
			t.Rows = append(t.Rows, row)
		} else {
			within = append(within, row)
		}
	}
	t.Rows = append(t.Rows, within...)
	return t
}

// selfCosts returns the scaled cost of each function that has any.
func (s side) selfCosts() map[string]cost {
	index := top.NewIndex(s.Profile, top.Function)
	costs := map[string]cost{}
	var locations []uint32
	for i := range s.Stacks.Len() {
		stack := s.Stacks.At(i)
		weight := float64(s.column.Value(stack)) * s.scale
		if weight == 0 {
			continue
		}
		name := "[no frames]"
		locations = s.Stack(locations[:0], stack)
		if row, ok := index.Self(stack, locations); ok {
			name = index.Names[row]
		}
		c := costs[name]
		c.weight += weight
		c.variance += weight * s.sampleWeight(stack) * s.scale
		costs[name] = c
	}
	return costs
}

// sampleWeight returns what one sample of a stack stands for.
func (s side) sampleWeight(stack *stacks.Stack) float64 {
	weight := float64(s.column.Value(stack))
	each := weight / float64(max(stack.Count, 1))
	// A heap profile counts objects and not samples. It took one sample in each Period bytes, or one for each larger object.
	if unit := s.Series[stack.Series].Unit; unit == "bytes" {
		each = max(each, weight*min(float64(s.Period)/float64(max(stack.Weight, 1)), 1))
	}
	return each
}

// Keep leaves all but the first n rows out of Rows. Grown still sees them.
func (t *Table) Keep(n int) {
	n = min(n, len(t.Rows))
	t.omitted = slices.Concat(t.Rows[n:], t.omitted)
	t.Rows = t.Rows[:n]
}

// Grown returns the functions whose self cost grew, beyond noise, by more than a percentage of the first profile's total.
func (t *Table) Grown(percent float64) []Row {
	return slices.DeleteFunc(slices.Concat(t.Rows, t.omitted), func(r Row) bool {
		return !r.Significant || float64(r.change()) <= percent/100*float64(t.Before)
	})
}
