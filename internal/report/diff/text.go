package diff

import (
	"fmt"
	"io"

	"github.com/perfunwind/perfunwind/internal/report/page"
)

// WriteJSON writes the table as the command's --json does.
func (t *Table) WriteJSON(w io.Writer) error { return page.WriteJSON(w, t) }

// WriteTable writes the table for a terminal that has so many columns. With 0, no name is shortened.
func (t *Table) WriteTable(w io.Writer, columns int) error {
	const (
		layout  = "%7s %1s %8s %8s  %s"
		numbers = 29 // columns before the name
	)
	var p page.Page
	before := page.Amount(t.Before, t.Unit)
	if t.Scale == 1 {
		p.Line("%s: %s before, %s after (%s)", t.Event, before, page.Amount(t.After, t.Unit), t.Percent(t.After-t.Before))
	} else {
		p.Line("%s: %s before, %s after, scaled by %.3g", t.Event, before, page.Amount(int64(float64(t.After)/t.Scale), t.Unit), t.Scale)
	}
	p.Line(layout, "change", "", "before", "after", "function")
	for _, r := range t.Rows {
		mark := ""
		if r.Significant {
			mark = "*"
		}
		name := page.FitName(r.Name, page.Room(columns, numbers))
		p.Line(layout, t.Percent(r.change()), mark, page.Amount(r.Before, t.Unit), page.Amount(r.After, t.Unit), name)
	}
	hidden := countSignificant(t.omitted)
	switch {
	case hidden > 0:
		p.Line("and %d more, %d of them with a *", len(t.omitted), hidden)
	case len(t.omitted) > 0:
		p.Line("and %d more", len(t.omitted))
	}
	verdict := "A * marks those that are more than noise."
	if hidden+countSignificant(t.Rows) == 0 {
		verdict = "None is more than noise."
	}
	p.Note(columns, "Changes are in self cost, as a share of the total before. "+verdict)
	_, err := p.WriteTo(w)
	return err
}

// Percent formats a change as a share of the first profile's total.
func (t *Table) Percent(change int64) string {
	return fmt.Sprintf("%+.1f%%", 100*float64(change)/float64(t.Before))
}

func countSignificant(rows []Row) (n int) {
	for _, r := range rows {
		if r.Significant {
			n++
		}
	}
	return n
}
