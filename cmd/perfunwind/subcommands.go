package main

import (
	"context"
	"io"

	"github.com/perfunwind/perfunwind/profile"
)

const compareHelp = `perfunwind compare walks each sample of a DWARF recording both ways, and says what frame pointers
would get wrong and what to rebuild.

Usage:
  perfunwind compare [flags] FILE

Examples:
  perf record --call-graph dwarf ./app && perfunwind compare
  perfunwind compare -o diff.html perf.data
`

func compareFlags(c *invocation) {
	c.outputFlags("also write both profiles and their difference to `FILE`")
	c.jsonFlag()
}

func compare(ctx context.Context, c *invocation, out *output, status *status) error {
	switch {
	case len(c.files) > 1:
		return usagef("compare takes one recording, and compares two ways of unwinding it;\n" +
			"to compare two recordings, run: perfunwind diff BEFORE AFTER")
	case c.output == "-" || c.output == "" && c.flags.Changed("format"):
		return usagef("compare prints its report on stdout, so its profile needs -o FILE")
	}
	if err := out.prepare(c.output, false, c.inputs()); err != nil {
		return err
	}
	report, result, err := profile.Compare(ctx, c.opts, c.files[0])
	if err != nil {
		return err
	}
	status.clear()
	status.nameDefault(c)
	if c.output != "" {
		if err := out.write(c.format.writerOf(result)); err != nil {
			return err
		}
	}
	return new(output).write(c.writerOf(report))
}

const inspectHelp = `perfunwind inspect says what is in a recording, what is missing, and what to do about it.

Usage:
  perfunwind inspect [flags] FILE

Examples:
  perfunwind inspect perf.data
  perfunwind inspect --sample 1234 perf.data
`

func inspectFlags(c *invocation) {
	c.flags.StringVarP(&c.output, "output", "o", "", "write to `FILE` and not to stdout")
	c.flags.Int64Var(&c.sample, "sample", 0, "show the walk of sample `N`, counting from 0: attach this to a bug report")
	c.jsonFlag()
	c.walkFlags()
}

func inspect(ctx context.Context, c *invocation, out *output, status *status) (err error) {
	if len(c.files) > 1 {
		return usagef("inspect takes one recording")
	}
	if c.sample < 0 {
		return usagef("--sample: samples are numbered from 0")
	}
	if err := out.prepare(c.output, false, c.inputs()); err != nil {
		return err
	}
	var report *profile.Report
	if c.flags.Changed("sample") {
		report, err = profile.InspectSample(ctx, c.opts, c.files[0], c.sample)
	} else {
		report, err = profile.Inspect(ctx, c.opts, c.files[0])
	}
	if err != nil {
		return err
	}
	status.clear()
	status.nameDefault(c)
	return out.write(c.writerOf(report))
}

func (c *invocation) jsonFlag() { c.flags.BoolVar(&c.json, "json", false, "print the report as JSON") }

func (c *invocation) writerOf(report *profile.Report) func(io.Writer) error {
	if c.json {
		return report.WriteJSON
	}
	return report.WriteText
}
