// Package top adds up a profile's cost by function, line, binary, command or thread.
package top

import (
	"cmp"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A Table is where a profile's weight went.
type Table struct {
	Event string `json:"event"`
	Unit  string `json:"unit"`
	Total int64  `json:"total"`
	// Cut is the weight of the stacks that do not reach their root, and so are missing from some rows' totals.
	Cut  int64 `json:"cut"`
	Rows []Row `json:"rows"`

	by      By
	waits   bool     // the weights of its slices are time off the CPU
	size    int64    // of which shares are taken: as in pprof, the sum of a difference's gains and losses
	omitted int      // rows
	others  []string // the events that are not shown
	advice  []string
}

// A Row is the cost of a function, or whatever else the table is by.
type Row struct {
	Name   string `json:"name"`
	Self   int64  `json:"self"`  // of the samples taken in it
	Total  int64  `json:"total"` // of those that have it anywhere on their stack
	*Slice        // only in a table by time
}

// New adds up the profile's default column. The rows are ordered by self cost.
func New(p *model.Profile, by By) *Table {
	column := &p.Columns[p.Default]
	t := newTable(p, by)

	index := NewIndex(p, by)
	rows := make([]Row, len(index.Names))
	lastStack := make([]int, len(rows)) // plus one; a recursive function counts once for a stack
	isCut := cutLocations(p)
	own := leaves{noLine: map[uint32]int64{}}
	var locations []uint32
	for i := range p.Stacks.Len() {
		s := p.Stacks.At(i)
		value := column.Value(s)
		if value == 0 {
			continue
		}
		t.Total += value
		t.size += abs(value)
		locations = p.Stack(locations[:0], s)
		if slices.ContainsFunc(locations, func(id uint32) bool { return isCut[id] }) {
			t.Cut += abs(value)
		}
		own.add(p, locations, abs(value))
		if row, ok := index.Self(s, locations); ok {
			rows[row].Self += value
		}
		for _, id := range locations {
			for _, row := range index.at(id) {
				if lastStack[row] != i+1 {
					lastStack[row] = i + 1
					rows[row].Total += value
				}
			}
		}
	}

	for i := range rows {
		rows[i].Name = index.Names[i]
		if !by.followsStacks() {
			rows[i].Total = rows[i].Self
		}
	}
	t.advice = t.hints(p, &own)
	t.Rows = slices.DeleteFunc(rows, func(r Row) bool { return r.Self == 0 && r.Total == 0 })
	t.sort(func(r Row) int64 { return r.Self })
	return t
}

// cutLocations says, by location id, which are the markers of incomplete stacks.
func cutLocations(p *model.Profile) []bool {
	isCut := make([]bool, len(p.Locations)+1)
	for i := range p.Locations {
		if l := &p.Locations[i]; l.Mapping == 0 {
			isCut[i+1] = strings.HasPrefix(p.FrameNames(uint32(i + 1))[0], "[incomplete: ")
		}
	}
	return isCut
}

// SortByTotal orders the rows by total cost.
func (t *Table) SortByTotal() { t.sort(func(r Row) int64 { return r.Total }) }

func (t *Table) sort(cost func(Row) int64) {
	slices.SortFunc(t.Rows, func(a, b Row) int {
		if order := cmp.Or(cmp.Compare(abs(cost(b)), abs(cost(a))), cmp.Compare(abs(b.Total), abs(a.Total))); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
}

func abs(n int64) int64 { return max(n, -n) }

// Keep drops all but the first n rows.
func (t *Table) Keep(n int) {
	n = min(n, len(t.Rows))
	t.omitted += len(t.Rows) - n
	t.Rows = t.Rows[:n]
}

func newTable(p *model.Profile, by By) *Table {
	column := &p.Columns[p.Default]
	t := &Table{Event: column.Type, Unit: column.Unit, by: by}
	for i, s := range p.Series {
		if column.Factors[i] == 0 {
			t.others = append(t.others, s.Name)
		}
	}
	return t
}
