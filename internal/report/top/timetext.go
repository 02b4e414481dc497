package top

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/perfunwind/perfunwind/internal/report/page"
)

// writeSlices writes a table by time.
func (t *Table) writeSlices(w io.Writer, columns int) error {
	const (
		layout  = "%8s %8s %-*s %-*s  %s"
		barSize = 8
		numbers = 21 + barSize // columns before the function, but for those of --time
	)
	heading, use := "weight", func(r *Row) string { return page.Amount(r.Self, t.Unit) }
	switch {
	case t.waits:
		heading, use = "waiting", func(r *Row) string { return fmt.Sprintf("%.2f", r.Busy) }
	case t.Unit == "nanoseconds":
		heading, use = "CPU", func(r *Row) string { return fmt.Sprintf("%.0f%%", 100*r.Busy) }
	}
	// The last slice may be a sliver, whose rate means little and whose end has more digits.
	whole := t.Rows[:max(len(t.Rows)-1, 1)]
	busiest, nameSize := math.SmallestNonzeroFloat64, 0
	for _, r := range whole {
		busiest = max(busiest, r.Busy)
		nameSize = max(nameSize, len(r.Name))
	}

	var p page.Page
	p.Line("%s: %s in all", t.Event, page.Amount(t.Total, t.Unit))
	p.Line(layout, "at", heading, barSize, "", nameSize, "--time", "stood out (share here, elsewhere)")
	for i := range t.Rows {
		r := &t.Rows[i]
		var standout string
		if s := r.Standout; s != nil {
			shares := fmt.Sprintf(" (%.0f%%, %.0f%%)", 100*s.Share, 100*s.Usual)
			standout = page.FitName(s.Name, page.Room(columns, numbers+nameSize+len(shares))) + shares
		}
		bar := strings.Repeat("#", int(math.Round(barSize*min(r.Busy/busiest, 1))))
		p.Line(layout, fmt.Sprintf("+%gs", float64(r.Start)/1e9), use(r), barSize, bar, nameSize, r.Name, standout)
	}
	t.noteOthers(&p, columns)
	_, err := p.WriteTo(w)
	return err
}
