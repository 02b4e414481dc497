package compare

import (
	"cmp"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/report/page"
)

// WriteText writes the report for a person, in 100 columns.
func (r *Report) WriteText(w io.Writer) error {
	const most = 10
	p, c := new(page.Page), r.Classes
	share := func(n int64) string { return text.Percent(n, r.Samples) }
	p.Heading("Frame pointers against DWARF, on %s", text.Count(r.Samples, "sample"))
	for _, row := range []struct {
		name string
		n    int64
	}{
		{"same", c.Same}, {"FP skipped callers", c.FPSkipped}, {"FP ended early", c.FPShort},
		{"FP went astray", c.FPDiverged}, {"DWARF ended early", c.DWARFShort}, {"neither can tell", c.Unknown},
	} {
		p.Line("%8s %9d  %s", share(row.n), row.n, row.name)
	}

	if len(r.Binaries) > 0 {
		p.Heading("Binaries that broke the chain")
	}
	for _, b := range r.Binaries[:min(len(r.Binaries), most)] {
		causes := slices.Sorted(maps.Keys(b.Causes))
		slices.SortStableFunc(causes, func(x, y string) int { return cmp.Compare(b.Causes[y], b.Causes[x]) })
		for i, cause := range causes {
			causes[i] = cause + " " + share(b.Causes[cause])
		}
		p.Line("%8s %9d  %s", share(b.Samples), b.Samples, page.Fit(b.Path, 80))
		p.Wrapped(22, strings.Join(causes, ", "))
	}

	if len(r.Functions) > 0 {
		p.Heading("Functions that broke it")
	}
	for _, f := range r.Functions[:min(len(r.Functions), most)] {
		p.Line("%8s  %-39s %-21s %s", share(f.Samples), page.Fit(f.Function, 39), page.Fit(path.Base(f.Binary), 21), f.Cause)
	}

	if len(r.Changes) > 0 {
		p.Heading("Cumulative cost that changes most")
		p.Line("%8s %8s", "DWARF", "FP")
	}
	for _, change := range r.Changes[:min(len(r.Changes), most)] {
		p.Line("%8s %8s  %s", share(change.DWARF), share(change.FP), page.Fit(change.Function, 80))
	}

	for _, e := range r.Examples {
		p.Heading("Example: %s (%s)", page.Fit(e.Function, 55), e.Cause)
		e.write(p)
	}
	p.Heading("Verdict")
	for _, line := range r.Verdict {
		p.Wrapped(2, line)
	}
	_, err := p.WriteTo(w)
	return err
}

// write puts the two stacks side by side, equal frames on one row, and folds what is far from the first difference.
func (e *Example) write(p *page.Page) {
	const before, shown = 3, 10
	var rows [][2]string
	first := -1
	for dwarf, fp := e.DWARF, e.FP; len(dwarf)+len(fp) > 0; {
		var row [2]string
		if len(dwarf) > 0 && (len(fp) == 0 || dwarf[0] != fp[0] && slices.Contains(dwarf, fp[0])) {
			row[0], dwarf = dwarf[0], dwarf[1:]
		} else {
			row[1], fp = fp[0], fp[1:]
			if len(dwarf) > 0 {
				row[0], dwarf = dwarf[0], dwarf[1:]
			}
		}
		if row[0] != row[1] && first < 0 {
			first = len(rows)
		}
		rows = append(rows, row)
	}
	from := max(first-before, 0)
	to := min(from+shown, len(rows))
	p.Line("    %-47s %s", "DWARF", "frame pointers")
	if from > 0 {
		p.Line("    (%s)", text.Count(int64(from), "inner frame"))
	}
	for _, row := range rows[from:to] {
		mark := " "
		if row[0] != row[1] {
			mark = "*"
		}
		p.Line("  %s %-47s %s", mark, page.Fit(row[0], 47), page.Fit(row[1], 47))
	}
	if to < len(rows) {
		p.Line("    (%s)", text.Count(int64(len(rows)-to), "outer frame"))
	}
}
