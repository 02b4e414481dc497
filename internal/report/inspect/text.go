package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/report/page"
)

// WriteText writes the report for a person. Long lists are cut; the JSON has all.
func (r *Report) WriteText(w io.Writer) error {
	const (
		label        = 12
		mostCommands = 8
		most         = 15
	)
	p, m := new(page.Page), r.Machine
	share := func(n int64) string { return text.Percent(n, r.Samples) }
	more := func(all, shown int) {
		if all > shown {
			p.Line("%8s  and %d more: see --json", "", all-shown)
		}
	}
	p.Heading("Recording %s", r.File)
	p.Labelled("  machine", label, known(m.Hostname, m.Arch, prefixed("Linux ", m.Kernel), prefixed("perf ", m.Perf)))
	p.Labelled("  CPU", label, m.CPU)
	p.Labelled("  command", label, r.Command)
	p.Labelled("  duration", label, fmt.Sprintf("%.3f s", r.Seconds))
	p.Labelled("  samples", label, fmt.Sprintf("%d, of which %s have a complete stack; %d lost", r.Samples, share(r.Complete), r.Lost))

	p.Heading("Events")
	for _, e := range r.Events {
		p.Line("%8s  %s: %s, %s, call graph %s", share(e.Samples), page.Fit(e.Name, 32), text.Count(e.Samples, "sample"), e.Sampling, e.CallGraph)
	}
	p.Heading("Processes")
	for _, c := range r.Commands[:min(len(r.Commands), mostCommands)] {
		who := fmt.Sprintf("pid %d", c.PIDs[0])
		if len(c.PIDs) > 1 {
			who = fmt.Sprintf("%d processes (the busiest is %s)", len(c.PIDs), who)
		}
		p.Line("%8s  %s: %s, %s", share(c.Samples), c.Comm, who, text.Count(int64(c.Threads), "thread"))
	}
	more(len(r.Commands), mostCommands)

	p.Heading("Binaries, by the share of samples with a frame in them")
	for _, b := range r.Binaries[:min(len(r.Binaries), most)] {
		p.Line("%8s  %s (%s self)", share(b.Samples), page.Fit(b.Path, 75), share(b.Self))
		switch b.Found {
		case "":
			p.Wrapped(label, "not found")
		case b.Path:
		default:
			p.Wrapped(label, "found: "+page.Fit(b.Found, 80))
		}
		if b.Found != "" {
			p.Wrapped(label, fmt.Sprintf("tables: %s; symbols: %s", cmp.Or(known(b.Tables...), "none"), cmp.Or(known(b.Symbols...), "none")))
		}
		p.Wrapped(label, prefixed("debug file: ", page.Fit(b.DebugFile, 75)))
		for _, note := range b.Notes {
			p.Wrapped(label, note)
		}
	}
	more(len(r.Binaries), most)

	p.Heading("Why stacks ended")
	p.Line("%8s  complete", share(r.Complete))
	if r.Guessed > 0 {
		p.Line("%8s  guessed", share(r.Guessed))
	}
	for _, e := range r.Endings[:min(len(r.Endings), most)] {
		p.Labelled(fmt.Sprintf("%8s", share(e.Samples)), 10, fmt.Sprintf("%s%s, as in --sample %d", e.Reason, prefixed(" in ", e.Binary), e.Example))
		p.Wrapped(label, e.Remedy)
	}
	more(len(r.Endings), most)

	if len(r.Problems) > 0 {
		p.Heading("Other problems")
	}
	for _, problem := range r.Problems[:min(len(r.Problems), most)] {
		amount := "!"
		if problem.Samples > 0 {
			amount = share(problem.Samples)
		}
		p.Labelled(fmt.Sprintf("%8s", amount), 10, problem.What)
		p.Wrapped(label, problem.Remedy)
	}
	more(len(r.Problems), most)
	_, err := p.WriteTo(w)
	return err
}

// known lists the parts that are not empty.
func known(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), ", ")
}

func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}
