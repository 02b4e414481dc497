package profile

import (
	"context"
	"io"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/report/compare"
	"github.com/perfunwind/perfunwind/internal/report/inspect"
	"github.com/perfunwind/perfunwind/internal/report/page"
	"github.com/perfunwind/perfunwind/internal/symbolize"
)

// A Report is findings about a recording, for a person or a program.
type Report struct {
	findings interface{ WriteText(io.Writer) error }
}

// WriteText writes the report for a terminal of 100 columns.
func (r *Report) WriteText(w io.Writer) error {
	return work.Catch(func() error { return r.findings.WriteText(w) })
}

// WriteJSON writes the report as the command's --json does.
func (r *Report) WriteJSON(w io.Writer) error {
	return work.Catch(func() error { return page.WriteJSON(w, r.findings) })
}

// Compare walks each sample of a DWARF recording by frame pointers and by
// unwind tables, and reports where they differ and why. The result has the
// columns fp, dwarf and diff, and no Stats. Unwind, Scan, Stitch and Value do not apply.
func Compare(ctx context.Context, opts Options, path string) (report *Report, result *Result, err error) {
	opts.Unwind = UnwindAuto
	opts.Scan = false
	err = opts.run(ctx, func(s *session.Session, naming symbolize.Options) error {
		findings, p, err := compare.Run(ctx, s, path, naming)
		if err == nil {
			report = &Report{findings}
			result = &Result{profile: p, jobs: s.Jobs}
		}
		return err
	})
	return report, result, err
}

// Inspect reports what is in a recording, what is missing, and what to do about it.
func Inspect(ctx context.Context, opts Options, path string) (*Report, error) {
	var report *Report
	err := convert(ctx, opts, []string{path}, func(c conversion) {
		report = &Report{inspect.New(c.session, c.profile, c.usage, c.report)}
	})
	return report, err
}

// InspectSample reports one sample's walk, step by step. The samples that
// pass the filter are numbered from 0, in time order.
func InspectSample(ctx context.Context, opts Options, path string, number int64) (*Report, error) {
	var report *Report
	err := opts.run(ctx, func(s *session.Session, naming symbolize.Options) error {
		sample, err := inspect.Trace(ctx, s, path, number, naming.Demangle)
		if err == nil {
			report = &Report{sample}
		}
		return err
	})
	return report, err
}
