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
	{"", "[FILE...]", "convert; by default perf.data, or a pipe", convertHelp, convertFlags, convert, false},
	{"record", "COMMAND", "run perf, and convert as it records", recordHelp, recordFlags, runRecord, true},
	{"top", "[FILE...]", "where the time went", topHelp, topFlags, runTop, false},
	{"diff", "BEFORE AFTER", "what changed", diffHelp, diffFlags, runDiff, false},
	{"pprof", "FILE...", "pprof itself, built in", pprofHelp, nil, runPprof, false},
	{"compare", "FILE", "what frame pointers would get wrong", compareHelp, compareFlags, compare, false},
	{"inspect", "FILE", "what is missing, and what to do about it", inspectHelp, inspectFlags, inspect, false},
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
	helpText                   string  // printed in place of the command's help
	output, formatName         string
	quiet, help, version, json bool
	sample                     int64
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("perfunwind", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	return flags
}

// newInvocation defines a command's flags, unless it parses its own.
func newInvocation(command *command) *invocation {
	c := &invocation{command: command, flags: newFlagSet()}
	if command.flags != nil {
		command.flags(c)
		c.commonFlags()
	}
	return c
}

func convertFlags(c *invocation) {
	c.outputFlags("write to `FILE`, in the format that its extension says")
	c.profileFlags()
}

func (c *invocation) outputFlags(usage string) {
	c.flags.StringVarP(&c.output, "output", "o", "", usage)
	c.flags.StringVar(&c.formatName, "format", "", "`FORMAT`: "+formatChoices())
}

// profileFlags adds the flags of a command whose result is a profile.
func (c *invocation) profileFlags() {
	c.stackFlags()
	c.addShared("stacks", func(f *pflag.FlagSet) {
		f.StringVar((*string)(&c.opts.Symbolize), "symbolize", "full", "`LEVEL` of names: full, functions (no inlined calls) or none")
	})
	c.addShared("general", func(f *pflag.FlagSet) {
		f.StringVar((*string)(&c.opts.Value), "value", "", "`WHAT` a folded line counts: samples or weight (default weight where periods differ)")
	})
}

// stackFlags adds the flags that say how a recording's stacks are made.
func (c *invocation) stackFlags() {
	c.walkFlags()
	c.addShared("stacks", func(f *pflag.FlagSet) {
		f.BoolVar(&c.opts.Stitch, "stitch", false, "guess the rest of a cut stack from other samples and the code")
		f.BoolVar(&c.opts.NoKernel, "no-kernel", false, "drop kernel frames, keeping their cost on the user frame")
		f.Var(list{&c.opts.Hide, "|"}, "hide", "drop frames whose function or binary matches `REGEX`, keeping their cost on the caller; may repeat")
		f.Var(list{&c.opts.Root, ","}, "root", "put a `LIST` of frames above each stack: comm, pid, thread or cgroup")
	})
}

func (c *invocation) walkFlags() {
	c.addShared("stacks", func(f *pflag.FlagSet) {
		f.StringVar((*string)(&c.opts.Unwind), "unwind", "auto", "`METHOD`: auto, dwarf (tables only) or fp (the plain chain only)")
		f.BoolVar(&c.opts.Scan, "scan", false, "guess past code that cannot be unwound by searching the stack")
	})
}

func (c *invocation) commonFlags() {
	o := &c.opts
	c.addShared("filters", func(f *pflag.FlagSet) {
		f.Var(list{&o.Filter.PID, ","}, "pid", "only these `PIDS`, such as 12,40-45")
		f.Var(list{&o.Filter.TID, ","}, "tid", "only these `TIDS`")
		f.Var(list{&o.Filter.Comm, ","}, "comm", "only threads with these `NAMES`")
		f.Var(list{&o.Filter.Comm, ","}, "comms", "the same as --comm `NAMES`")
		f.Var(list{&o.Filter.Cgroup, ","}, "cgroup", "only these `CGROUPS` and those below them, such as system.slice")
		f.Var(list{&o.Filter.DSO, ","}, "dsos", "only samples taken in these `BINARIES`, by name or path")
		f.Var(list{&o.Filter.CPU, ","}, "cpu", "only these `CPUS`, such as 0,2-3")
		f.Var(list{&o.Filter.Event, ","}, "event", "only these `EVENTS`")
		f.Var(list{&o.Filter.Time, " "}, "time",
			"only this `SPAN`: +6,+7 in seconds from the start, 12.5,13 on perf's clock, 0%-10%, or 10%/2 for the second tenth")
	})
	c.addShared("files", func(f *pflag.FlagSet) {
		f.StringVar(&o.SymFS, "symfs", "", "the recorded machine's root `DIR`")
		f.StringArrayVar(&o.DebugDirs, "debug-dir", nil, "another `DIR` with binaries or debug files; may repeat")
		f.StringVar(&o.BuildIDDir, "buildid-dir", "", "perf's build-id cache `DIR` (default ~/.debug)")
		f.StringVar(&o.Kallsyms, "kallsyms", "", "a `FILE` with the recorded machine's /proc/kallsyms")
		f.StringVar(&o.Vmlinux, "vmlinux", "", "the recorded kernel's ELF `FILE`, for lines and inlined calls")
		f.StringArrayVar(&o.VDSOs, "vdso", nil, "a `FILE` with the recorded machine's vDSO; may repeat")
	})
	c.addShared("general", func(f *pflag.FlagSet) {
		f.StringVar((*string)(&o.Demangle), "demangle", "short", "`STYLE` of mangled names: short, templates, full or none")
		f.IntVarP(&o.Jobs, "jobs", "j", 0, "use `N` workers (default one for each CPU)")
		f.BoolVarP(&c.quiet, "quiet", "q", false, "no progress and no summary")
		f.BoolVar(&c.version, "version", false, "print the version")
		f.BoolVarP(&c.help, "help", "h", false, "print a command's help")
	})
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
	chosen := &commands[0]
	if len(args) > 0 {
		switch i := slices.Index(commandNames(), args[0]); {
		case args[0] == "help":
			return parseHelp(args[1:])
		case args[0] == "completion":
			return parseCompletion(args[1:])
		case i >= 0:
			chosen = &commands[i+1]
			args = args[1:]
		}
	}
	c := newInvocation(chosen)
	if chosen.flags == nil {
		c.files = args
		return c, nil
	}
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
