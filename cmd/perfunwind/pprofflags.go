package main

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// pprofFlags is a driver.FlagSet that has pprof's flags, and ours for reading a recording.
type pprofFlags struct {
	*flag.FlagSet
	c     *invocation
	load  func(files, bases []string) error
	bases []string // the values of -base and -diff_base
	extra []string
	err   error // why Parse returned no file
}

func newPprofFlags(c *invocation, load func(files, bases []string) error) *pprofFlags {
	f := &pprofFlags{FlagSet: flag.NewFlagSet("pprof", flag.ContinueOnError), c: c, load: load}
	f.SetOutput(io.Discard)
	return f
}

func (f *pprofFlags) StringList(name, _, usage string) *[]*string {
	var values []*string
	f.Func(name, usage, func(value string) error {
		values = append(values, &value)
		if value != "" && strings.HasSuffix(name, "base") {
			f.bases = append(f.bases, value)
		}
		return nil
	})
	return &values
}

func (f *pprofFlags) ExtraUsage() string        { return strings.Join(f.extra, "\n") }
func (f *pprofFlags) AddExtraUsage(more string) { f.extra = append(f.extra, more) }

// Parse reads the command line and then the files. It returns none if pprof is to stop.
func (f *pprofFlags) Parse(pprofUsage func()) []string {
	c := f.c
	ours := f.addOurs()
	showPprofUsage := f.Bool("help-pprof", false, "")
	files, err := f.parse(c.files)
	switch {
	case err != nil:
		f.err = usagef("%w; see perfunwind pprof --help", err)
		return nil
	case *showPprofUsage:
		c.help = true
		pprofUsage()
		return nil
	case c.help:
		fmt.Print(pprofHelp, "\n--help-pprof lists pprof's flags.\n", sharedUsage(ours))
		return nil
	case c.version:
		fmt.Println("perfunwind", version())
		return nil
	case len(files) == 0:
		// stdin is not looked at, since pprof may be about to read its commands there.
		files = []string{defaultPath}
	}
	if f.err = f.load(files, f.bases); f.err != nil {
		return nil
	}
	return files
}

// addOurs adds those of our flags whose names pprof has not taken, and returns them.
func (f *pprofFlags) addOurs() *pflag.FlagSet {
	ours := newFlagSet()
	f.c.stackFlags()
	f.c.commonFlags()
	f.c.flags.VisitAll(func(each *pflag.Flag) {
		if f.Lookup(each.Name) != nil {
			return
		}
		ours.AddFlag(each)
		for _, name := range []string{each.Name, each.Shorthand} {
			switch {
			case name == "":
			case each.NoOptDefVal != "":
				f.BoolFunc(name, "", each.Value.Set)
			default:
				f.Func(name, "", each.Value.Set)
			}
		}
	})
	return ours
}

// parse takes flags after a file too, as the other commands do.
func (f *pprofFlags) parse(args []string) (files []string, err error) {
	var last []string
	if i := slices.Index(args, "--"); i >= 0 {
		last = args[i+1:]
		args = args[:i]
	}
	for {
		if err := f.FlagSet.Parse(args); err != nil {
			return nil, err
		}
		if f.NArg() == 0 {
			return append(files, last...), nil
		}
		files = append(files, f.Arg(0))
		args = f.Args()[1:]
	}
}
