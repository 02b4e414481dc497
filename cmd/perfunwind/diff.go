package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/report/page"
	"github.com/perfunwind/perfunwind/profile"
)

const diffHelp = `perfunwind diff says which functions cost more or less than before, and which of those changes are
more than noise. BEFORE and AFTER are recordings or saved pprof profiles of the same event.

Usage:
  perfunwind diff [flags] BEFORE AFTER

Examples:
  perfunwind diff perf.data.old perf.data
  perfunwind diff -o diff.html before.pb.gz after.pb.gz
  perfunwind diff --normalize --fail-above 1 main.pb.gz branch.pb.gz
`

// A gateError is a growth that --fail-above does not allow.
type gateError struct{ error }

func diffFlags(c *invocation) {
	c.flags.Bool("normalize", false, "scale AFTER to the total of BEFORE")
	c.flags.String("fail-above", "", "exit 3 if a function grew, beyond noise, by more than `PCT`% of BEFORE's total")
	c.tableFlags()
	c.outputFlags("also write a differential profile or page to `FILE`")
	c.stackFlags()
}

// gate returns the percentage of --fail-above, which without the flag nothing exceeds.
func (c *invocation) gate() (float64, error) {
	if !c.flags.Changed("fail-above") {
		return math.Inf(1), nil
	}
	typed, _ := c.flags.GetString("fail-above")
	percent, err := strconv.ParseFloat(strings.TrimSuffix(typed, "%"), 64)
	if err != nil || percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0) {
		return 0, usagef("--fail-above: %q is not a percentage, such as 1 or 0.5", typed)
	}
	return percent, nil
}

func runDiff(ctx context.Context, c *invocation, out *output, status *status) error {
	switch {
	case len(c.files) != 2:
		return usagef("diff takes two recordings or profiles: perfunwind diff BEFORE AFTER")
	case c.output == "-" || c.output == "" && c.flags.Changed("format"):
		return usagef("diff prints its report on stdout, so its profile needs -o FILE")
	}
	limit, err := c.gate()
	if err != nil {
		return err
	}
	normalize, _ := c.flags.GetBool("normalize")
	opts := profile.DiffOptions{Normalize: normalize, N: c.rows()}
	if err := opts.Check(); err != nil {
		return err
	}
	if err := out.prepare(c.output, false, c.inputs()); err != nil {
		return err
	}

	before, err := profile.Convert(ctx, c.opts, c.files[0])
	if err != nil {
		return err
	}
	after, err := profile.Convert(ctx, c.opts, c.files[1])
	if err != nil {
		return err
	}
	changes, err := profile.Diff(before, after, opts)
	if err != nil {
		return err
	}
	status.clear()

	if c.output != "" {
		both, err := profile.DiffProfile(before, after, opts)
		if err != nil {
			return err
		}
		if err := out.write(c.format.writerOf(both)); err != nil {
			return err
		}
	}
	if err := new(output).write(c.tableWriter(changes)); err != nil {
		return err
	}
	status.summarize(before.Stats, c.files[:1])
	status.summarize(after.Stats, c.files[1:])
	return checkGate(changes, limit)
}

func checkGate(changes *profile.DiffTable, limit float64) error {
	const mostNamed, nameWidth = 3, 60
	var grown []string
	for _, r := range changes.Grown(limit) {
		grown = append(grown, text.Plain(page.FitName(r.Name, nameWidth))+" "+changes.Percent(r.After-r.Before))
	}
	if grown == nil {
		return nil
	}
	return gateError{fmt.Errorf("grew by more than %g%% of the total: %s", limit, text.Some(grown, mostNamed))}
}
