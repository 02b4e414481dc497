package top

import (
	"io"
	"path"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/report/page"
)

// WriteJSON writes the table as the command's --json does.
func (t *Table) WriteJSON(w io.Writer) error { return page.WriteJSON(w, t) }

// WriteTable writes the table for a terminal that has so many columns. With 0, no name is shortened.
func (t *Table) WriteTable(w io.Writer, columns int) error {
	if t.by == Time {
		return t.writeSlices(w, columns)
	}
	const (
		layout  = "%6s %8s %6s %8s  %s"
		numbers = 33 // columns before the name
		manyCut = 20 // one stack in this many
	)
	var p page.Page
	p.Line("%s: %s in all", t.Event, page.Amount(t.Total, t.Unit))
	p.Line(layout, "self", "", "total", "", t.by)
	for _, r := range t.Rows {
		name := t.fit(r.Name, page.Room(columns, numbers))
		p.Line(layout, t.percent(r.Self), page.Amount(r.Self, t.Unit), t.percent(r.Total), page.Amount(r.Total, t.Unit), name)
	}
	if t.omitted > 0 {
		p.Line("and %d more", t.omitted)
	}
	if t.by.followsStacks() && t.Cut > 0 && t.Cut >= t.size/manyCut {
		p.Note(columns, t.percent(t.Cut)+" of the stacks are cut short, so the totals of outer callers are too low. Self costs are right.")
	}
	for _, hint := range t.advice {
		p.Note(columns, hint)
	}
	t.noteOthers(&p, columns)
	_, err := p.WriteTo(w)
	return err
}

func (t *Table) noteOthers(p *page.Page, columns int) {
	const mostNamed = 5
	if len(t.others) > 0 {
		p.Note(columns, "--event shows the others: "+text.Some(t.others, mostNamed))
	}
}

func (t *Table) percent(n int64) string { return page.Share(n, t.size) }

// fit shortens a row's name. A line keeps its file's name and its number.
func (t *Table) fit(name string, room int) string {
	if t.by == Binary {
		return page.Fit(name, room)
	}
	i := strings.LastIndex(name, " ")
	if t.by != Line || i < 0 || page.Width(name) <= room || strings.Contains(name[i:], "::") {
		return page.FitName(name, room)
	}
	place := " " + page.Fit(path.Base(name[i+1:]), room*2/3)
	return page.FitName(name[:i], room-page.Width(place)) + place
}
