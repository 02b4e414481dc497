//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// table returns the rows as Markdown. A row's speed is the reference's wall time
// over its own, so more is faster.
func table(rows []row) string {
	var reference time.Duration
	var names []string
	for _, r := range rows {
		if c := median(r.costs); r.reference && r.err == nil && !c.TimedOut {
			reference += c.Wall
			names = append(names, r.name)
		}
	}
	var b strings.Builder
	b.WriteString("| Tool | Wall | CPU | Peak RSS | Speed | Samples |\n|---|--:|--:|--:|--:|--:|\n")
	for _, r := range rows {
		fmt.Fprintf(&b, "| %s | %s |\n", r.name, strings.Join(r.cells(reference), " | "))
	}
	if reference > 0 {
		fmt.Fprintf(&b, "\nSpeed is relative to: %s.\n", strings.Join(names, " + "))
	}
	return b.String()
}

// cells returns the row's columns after its name.
func (r row) cells(reference time.Duration) []string {
	c := median(r.costs)
	switch {
	case r.err != nil:
		return []string{"failed", "", "", "", ""}
	case c.TimedOut:
		return []string{"over " + c.Wall.Round(time.Second).String(), "", "", "", ""}
	}
	var speed, samples string
	if reference > 0 {
		speed = fmt.Sprintf("%.2fx", float64(reference)/float64(c.Wall))
	}
	if r.count != nil {
		samples = fmt.Sprint(r.samples)
		if r.samples != r.input.samples {
			samples += fmt.Sprintf(" (**%+d**)", r.samples-r.input.samples)
		}
	}
	return []string{milliseconds(c.Wall), milliseconds(c.CPU), fmt.Sprintf("%.0f MB", float64(c.PeakRSS)/1e6), speed, samples}
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1e3) }

// median returns the median of each figure. It has timed out if any run did.
func median(costs []cost) cost {
	if len(costs) == 0 {
		return cost{}
	}
	var wall, cpu []time.Duration
	var rss []int64
	for _, c := range costs {
		if c.TimedOut {
			return c
		}
		wall, cpu, rss = append(wall, c.Wall), append(cpu, c.CPU), append(rss, c.PeakRSS)
	}
	return cost{Wall: middle(wall), CPU: middle(cpu), PeakRSS: middle(rss)}
}

func middle[T ~int64](values []T) T {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
