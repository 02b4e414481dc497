package profile

import (
	"context"
	"io"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/report/advice"
	"github.com/perfunwind/perfunwind/internal/report/compare"
	"github.com/perfunwind/perfunwind/internal/report/inspect"
	"github.com/perfunwind/perfunwind/internal/report/page"
)

// A Report is findings about a recording, for a person or a program. One of its fields is set.
type Report struct {
	Comparison *Comparison // by Compare
	Inspection *Inspection // by Inspect
	Sample     *Sample     // by InspectSample
}

// The findings of Compare. Their fields are those of the JSON in docs/compare.md.
type (
	// A Comparison has Samples, their Classes, the Binaries and Functions to blame, Changes, Examples and a Verdict.
	Comparison = compare.Report
	// Classes counts samples as Same, FPSkipped, FPShort, FPDiverged, DWARFShort or Unknown.
	Classes = compare.Classes
	// A BlamedBinary has a Path, the Samples whose chain it broke, and their Causes.
	BlamedBinary = compare.Binary
	// A Culprit is a Function of a Binary that broke the chain of some Samples, for one Cause.
	Culprit = compare.Culprit
	// A Change is how many samples have a Function on their stack, by FP and by DWARF.
	Change = compare.Change
	// An Example is one sample's FP and DWARF stacks, with its Class and the Function and Cause to blame.
	Example = compare.Example
)

// The findings of Inspect.
type (
	// An Inspection has a recording's File, Machine, Command and Seconds; its Samples and those that
	// are Complete, Guessed or Lost; and its Events, Processes, Binaries, Endings and Problems.
	Inspection = inspect.Report
	// Machine has the Hostname, Arch, Kernel, CPU and Perf version of where a recording was made.
	Machine = inspect.Machine
	// An Event has a Name, its Sampling and CallGraph as they were asked for, and Samples.
	Event = inspect.Event
	// A Process has a PID, a Comm, and counts of Threads and Samples.
	Process = inspect.Process
	// A Binary has a Path and BuildID, where it was Found, its DebugFile, Tables, Symbols and Notes,
	// the Samples with a frame in it, and those taken in it (Self).
	Binary = inspect.Binary
	// An Ending is the Samples whose stacks ended for one Reason, in a Binary, with a Remedy and the number of an Example.
	Ending = advice.Ending
	// An InspectedProblem has the fields of a Problem, and the keys of the JSON.
	InspectedProblem = advice.Problem
)

// The findings of InspectSample.
type (
	// A Sample has a Number, Event, PID, TID, Comm, Time and Arch; its Registers; the bytes of stack
	// Copied and Asked for; its Frames, the innermost first; and why they End.
	Sample = inspect.Sample
	// A Register has a Name and a Value.
	Register = inspect.Register
	// A Frame has a Function, Binary and Address; its PC, SP and FP; the Method and Rule that led on; and whether it was Guessed.
	Frame = inspect.Frame
)

func (r *Report) findings() interface{ WriteText(io.Writer) error } {
	switch {
	case r.Comparison != nil:
		return r.Comparison
	case r.Inspection != nil:
		return r.Inspection
	}
	return r.Sample
}

// WriteText writes the report for a terminal of 100 columns.
func (r *Report) WriteText(w io.Writer) error {
	return work.Catch(func() error { return r.findings().WriteText(w) })
}

// WriteJSON writes the report as the command's --json does.
func (r *Report) WriteJSON(w io.Writer) error {
	return work.Catch(func() error { return page.WriteJSON(w, r.findings()) })
}

// Compare walks each sample of a DWARF recording by frame pointers and by
// unwind tables, and reports where they differ and why. The result has the
// columns fp, dwarf and diff, and no Stats. Unwind, Scan, Stitch and Value do not apply.
func Compare(ctx context.Context, opts Options, path string) (report *Report, result *Result, err error) {
	opts.Unwind = UnwindAuto
	opts.Scan = false
	report, err = do(ctx, opts, func(j *job) (*Report, error) {
		c := compare.New(j.Sites)
		recording, err := read(j, path, c)
		if err != nil {
			return nil, err
		}
		files, err := j.verify(c.Stacks, compare.IsChain)
		if err != nil {
			return nil, err
		}
		p, _, err := j.name(c.Stacks, files.Module(c.Program))
		if err != nil {
			return nil, err
		}
		compare.AddColumns(p)
		describe(p, &recording)
		result = &Result{profile: p, jobs: j.config.Jobs}
		return &Report{Comparison: c.Report(p, files, recording.Arch())}, nil
	})
	return report, result, err
}

// Inspect reports what is in a recording, what is missing, and what to do about it.
func Inspect(ctx context.Context, opts Options, path string) (*Report, error) {
	return do(ctx, opts, func(j *job) (*Report, error) {
		t := j.newTally()
		c, err := j.convert(t, t, []string{path})
		if err != nil {
			return nil, err
		}
		return &Report{Inspection: inspect.New(c, &j.Events)}, nil
	})
}

// InspectSample reports one sample's walk, step by step. The samples that pass the filter are numbered
// from 0, in time order. It reads them all, since they check the files. Stitch and Symbolize do not apply.
func InspectSample(ctx context.Context, opts Options, path string, number int64) (*Report, error) {
	opts.Stitch = false
	opts.Symbolize = SymbolizeFull
	return do(ctx, opts, func(j *job) (*Report, error) {
		tracer := inspect.NewTracer(j.newTally(), number)
		c, err := j.convert(tracer, tracer.Tally, []string{path})
		if err != nil {
			return nil, err
		}
		sample, err := tracer.Sample(c, &j.Events, j.naming)
		if err != nil {
			return nil, err
		}
		return &Report{Sample: sample}, nil
	})
}
