package main

import (
	"context"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/perfunwind/perfunwind/profile"
)

const topHelp = `perfunwind top says where the time went. Self is the cost of a function's own code, and total
adds all that it calls. A FILE is a recording or a saved pprof profile; several merge.

Usage:
  perfunwind top [flags] [FILE...]

Examples:
  perfunwind top perf.data
  perfunwind top --by line --comm redis-server cpu.pb.gz
  perfunwind top --by time
  perfunwind top --sort total --event off-cpu
`

func topFlags(c *invocation) {
	c.flags.String("by", "function", "a row for each `WHAT`: function, line, binary, comm, thread or time")
	c.flags.String("sort", "self", "order by this `COST`: self or total")
	c.tableFlags()
	c.flags.StringVarP(&c.output, "output", "o", "", "write to `FILE` and not to stdout")
	c.stackFlags()
}

// tableFlags adds the flags that top and diff share.
func (c *invocation) tableFlags() {
	c.flags.IntP("rows", "n", 0, "show `N` rows, or all for 0 (default 20, and all with --json)")
	c.jsonFlag()
}

// rows returns how many rows to show, or 0 for all.
func (c *invocation) rows() int {
	const screenful = 20
	if !c.flags.Changed("rows") && !c.json {
		return screenful
	}
	n, _ := c.flags.GetInt("rows")
	return n
}

func runTop(ctx context.Context, c *invocation, out *output, status *status) error {
	by, _ := c.flags.GetString("by")
	sort, _ := c.flags.GetString("sort")
	opts := profile.TopOptions{By: profile.By(by), Sort: profile.Sort(sort), N: c.rows()}
	if opts.By == profile.ByTime {
		c.opts.Timeline = true
		opts.N, _ = c.flags.GetInt("rows")
	}
	if err := opts.Check(); err != nil {
		return err
	}
	if err := out.prepare(c.output, false, c.inputs()); err != nil {
		return err
	}
	result, err := profile.Convert(ctx, c.opts, c.files...)
	if err != nil {
		return err
	}
	table, err := result.Top(opts)
	if err != nil {
		return err
	}
	status.clear()
	if err := out.write(c.tableWriter(table)); err != nil {
		return err
	}
	status.summarize(result.Stats, c.files)
	return nil
}

// A table is a report that fits itself to a terminal.
type table interface {
	WriteTable(w io.Writer, columns int) error
	WriteJSON(w io.Writer) error
}

func (c *invocation) tableWriter(t table) func(io.Writer) error {
	if c.json {
		return t.WriteJSON
	}
	return func(w io.Writer) error { return t.WriteTable(w, columnsOf(w)) }
}

// columnsOf returns the width of a terminal, and 0 for anything else, where names stay whole.
func columnsOf(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok {
		return 0
	}
	columns, _, _ := term.GetSize(int(file.Fd()))
	return columns
}

// writeHottest prints the ten functions that cost the most.
func writeHottest(w io.Writer, result *profile.Result) error {
	hottest, err := result.Top(profile.TopOptions{N: 10})
	if err != nil {
		return err
	}
	return hottest.WriteTable(w, columnsOf(w))
}
