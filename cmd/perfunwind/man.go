package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

const manEnding = `.SH EXIT STATUS
0 if a result was written, even with incomplete stacks; 1 if none could be; 2 for wrong usage;
3 if \fBdiff \-\-fail\-above\fR found a growth. \fBrecord\fR exits as its command did.
.SH ENVIRONMENT
.TP
.B DEBUGINFOD_URLS
Servers for binaries and debug files. Without it the network is not used.
.TP
.B PERF_BUILDID_DIR
The default of \fB\-\-buildid\-dir\fR.
.SH SEE ALSO
\fBperf\-record\fR(1), and the full manual in the docs folder of a release.
`

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "~", `\(ti`, "^", `\(ha`).Replace

// manPage returns the help of every command and topic, in roff.
func manPage() string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH PERFUNWIND 1 \"\" \"perfunwind %s\"\n.nh\n.ad l\n", roff(version()))
	page.WriteString(".SH NAME\nperfunwind \\- turn Linux perf recordings into profiles\n.SH SYNOPSIS\n")
	for _, each := range commands {
		fmt.Fprintf(&page, ".TP\n.B perfunwind %s\n%s\n", roff(each.synopsis()), roff(each.summary))
	}
	for i, each := range commands {
		title := strings.ToUpper(each.name)
		if i == 0 {
			title = "DESCRIPTION"
		}
		page.WriteString(".SH " + title + "\n")
		writeManText(&page, strings.Replace(each.help, "Usage:\n{commands}\n", "", 1))
		writeManFlags(&page, flagsOf(newInvocation(&each).flags, ""))
	}
	for _, t := range topics {
		page.WriteString(".SH " + strings.ToUpper(t.name) + "\n")
		writeManText(&page, t.text)
		writeManFlags(&page, flagsOf(newInvocation(&commands[0]).flags, t.name))
	}
	return page.String() + manEnding
}

// writeManText writes paragraphs, whose indented lines are commands to be kept as they are.
func writeManText(page *strings.Builder, text string) {
	for i, paragraph := range strings.Split(strings.TrimSpace(text), "\n\n") {
		if i > 0 {
			page.WriteString(".PP\n")
		}
		prose, examples, hasExamples := strings.Cut(roff(paragraph), "\n  ")
		page.WriteString(prose + "\n")
		if hasExamples {
			page.WriteString(".nf\n  " + examples + "\n.fi\n")
		}
	}
}

func writeManFlags(page *strings.Builder, flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		names := "--" + f.Name
		if f.Shorthand != "" {
			names = "-" + f.Shorthand + ", " + names
		}
		if f.Value.Type() == "string" && f.DefValue != "" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(names), value, roff(usage))
	})
}
