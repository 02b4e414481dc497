package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/perfunwind/perfunwind/profile"
)

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A command is the conversion, or a subcommand.
type command struct {
	name               string
	arguments, summary string // its line in the help
	help               string
	flags              func(*invocation)
	run                func(context.Context, *invocation, *output, *status) error
	runsProgram        bool // its arguments are a program and that program's own
}

var commands = []command{
	{"", "[FILE...]", "convert; several merge", convertHelp, convertFlags, convert, false},
	{"record", "COMMAND", "run perf on a program, and convert as it records", recordHelp, recordFlags, runRecord, true},
	{"top", "[FILE...]", "where the time went", topHelp, topFlags, runTop, false},
	{"diff", "BEFORE AFTER", "what changed", diffHelp, diffFlags, runDiff, false},
	{"pprof", "FILE...", "pprof itself, built in", pprofHelp, nil, runPprof, false},
	{"compare", "FILE", "frame pointers against DWARF, on the same samples", compareHelp, compareFlags, compare, false},
	{"inspect", "FILE", "what is in a recording, what is missing, and what to do", inspectHelp, inspectFlags, inspect, false},
}

func commandNames() (names []string) {
	for _, c := range commands[1:] {
		names = append(names, c.name)
	}
	return names
}

// An invocation is a parsed command line.
type invocation struct {
	command *command
	flags   *pflag.FlagSet
	files   []string
	opts    profile.Options
	record  recordOptions

	format                     *format // nil where the output is a report
	output, formatName         string
	quiet, help, version, json bool
	sample                     int64
}

const convertHelp = `perfunwind turns a Linux perf recording into a pprof profile.

Usage:
{commands}
With no FILE, the recording is what is piped in, or else perf.data. "-" is stdin.

Examples:
  perf record --call-graph dwarf ./app && perfunwind > cpu.pb.gz
  perfunwind -o flame.html --comm app --time 10%-90% perf.data
  perfunwind --symfs board-root --kallsyms board-kallsyms -o cpu.pb.gz board.data
  perf record --call-graph dwarf -o - ./app | perfunwind > cpu.pb.gz
`

func (c *invocation) usage() string {
	var lines strings.Builder
	for _, each := range commands {
		fmt.Fprintf(&lines, "  perfunwind %-22s %s\n", strings.TrimSpace(each.name+" [flags] "+each.arguments), each.summary)
	}
	help := strings.Replace(c.command.help, "{commands}", lines.String(), 1)
	return help + "\nFlags:\n" + strings.ReplaceAll(c.flags.FlagUsagesWrapped(100), "[=true|false]", "             ")
}

func convertFlags(c *invocation) {
	c.outputFlags("write to `FILE` and not to stdout")
	c.profileFlags()
}

func (c *invocation) profileFlags() {
	c.flags.StringVar((*string)(&c.opts.Value), "value", "", "`WHAT` a folded line counts: samples or weight (default weight where periods differ)")
	c.stackFlags()
	c.flags.StringVar((*string)(&c.opts.Symbolize), "symbolize", "full", "`LEVEL` of names: full, functions (no inlined calls) or none")
}

func (c *invocation) outputFlags(usage string) {
	c.flags.StringVarP(&c.output, "output", "o", "", usage)
	c.flags.StringVar(&c.formatName, "format", "", "`FORMAT`: "+formatChoices()+" (default pprof, or what -o's extension says)")
}

func (c *invocation) walkFlags() {
	c.flags.StringVar((*string)(&c.opts.Unwind), "unwind", "auto", "`METHOD`: auto, dwarf (tables only) or fp (the plain chain only)")
	c.flags.BoolVar(&c.opts.Scan, "scan", false, "guess past code that cannot be unwound by searching the stack")
}

func (c *invocation) commonFlags() {
	f, o := pflag.NewFlagSet("", pflag.ContinueOnError), &c.opts
	f.SortFlags = false
	defer c.flags.AddFlagSet(f) // but for those that the command has given a meaning of its own
	f.StringVar((*string)(&o.Demangle), "demangle", "short", "`STYLE` of mangled names: short, templates, full or none")
	f.StringVar(&o.SymFS, "symfs", "", "the recorded machine's root `DIR`")
	f.StringArrayVar(&o.DebugDirs, "debug-dir", nil, "another `DIR` with binaries or debug files; may repeat")
	f.StringVar(&o.BuildIDDir, "buildid-dir", "", "perf's build-id cache `DIR` (default ~/.debug)")
	f.StringVar(&o.Kallsyms, "kallsyms", "", "a `FILE` with the recorded machine's /proc/kallsyms")
	f.StringVar(&o.Vmlinux, "vmlinux", "", "the recorded kernel's ELF `FILE`, for lines and inlined calls")
	f.StringArrayVar(&o.VDSOs, "vdso", nil, "a `FILE` with the recorded machine's vDSO; may repeat")
	f.Var(list{&o.Filter.PID, ","}, "pid", "only these `PIDS`, such as 12,40-45")
	f.Var(list{&o.Filter.TID, ","}, "tid", "only these `TIDS`")
	f.Var(list{&o.Filter.Comm, ","}, "comm", "only threads with these `NAMES`")
	f.Var(list{&o.Filter.CPU, ","}, "cpu", "only these `CPUS`, such as 0,2-3")
	f.Var(list{&o.Filter.Event, ","}, "event", "only these `EVENTS`")
	f.Var(list{&o.Filter.Time, " "}, "time", "only this `SPAN`: START,STOP in seconds, 0%-10%, or 10%/2 for the second tenth")
	f.IntVarP(&o.Jobs, "jobs", "j", 0, "use `N` workers (default one for each CPU)")
	f.BoolVarP(&c.quiet, "quiet", "q", false, "no progress and no summary")
	f.BoolVar(&c.version, "version", false, "print the version")
	f.BoolVarP(&c.help, "help", "h", false, "print this help")
}

// A list is a flag whose repeats add up.
type list struct {
	value     *string
	separator string
}

func (l list) String() string { return *l.value }
func (l list) Type() string   { return "string" }

func (l list) Set(more string) error {
	if strings.Trim(more, ", ") == "" { // as from an unset shell variable, which must not mean everything
		return errors.New("the list is empty")
	}
	*l.value = strings.TrimPrefix(*l.value+l.separator+more, l.separator)
	return nil
}

func parseArgs(args []string) (*invocation, error) {
	c := &invocation{command: &commands[0], flags: pflag.NewFlagSet("perfunwind", pflag.ContinueOnError)}
	if len(args) > 0 {
		if i := slices.Index(commandNames(), args[0]); i >= 0 {
			c.command = &commands[i+1]
			args = args[1:]
		}
	}
	c.flags.SortFlags = false
	c.flags.SetOutput(io.Discard)
	if c.command.flags == nil { // it parses its own
		c.files = args
		return c, nil
	}
	c.command.flags(c)
	c.commonFlags()
	if c.command.runsProgram {
		return c, c.parseRecord(args)
	}
	if err := c.checkDashes(args); err != nil {
		return nil, err
	}
	if err := c.flags.Parse(args); err != nil {
		return nil, usagef("%w; %s", err, c.hint(err))
	}

	c.files = c.flags.Args()
	if stdin := slices.Index(c.files, stdinPath); stdin >= 0 && slices.Contains(c.files[stdin+1:], stdinPath) {
		return nil, usagef("stdin can be read only once")
	} else if stdin >= 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, usagef("stdin is a terminal; pipe a recording in: perf record -o - COMMAND | perfunwind")
	}
	if c.flags.Lookup("format") == nil {
		return c, c.chooseReportFormat()
	}
	return c, c.chooseFormat()
}

// inputs returns the files that the user has named for reading.
func (c *invocation) inputs() []string {
	return slices.Concat(c.files, c.opts.VDSOs, []string{c.opts.Kallsyms, c.opts.Vmlinux, os.Getenv("DEBUGINFOD_HEADERS_FILE")})
}
