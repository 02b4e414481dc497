package main

import (
	"flag"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/driver"
	"github.com/spf13/pflag"
)

// A completable is a command as a shell needs to know it.
type completable struct {
	name, summary string
	options       []option
	runsProgram   bool
	arguments     []string // nil for files
}

// An option is a flag as a shell needs to know it.
type option struct {
	spellings   []string // with their dashes
	description string
	value       string // what the help calls it, such as FILE; "" if it takes none
	choices     []string
}

var shellNames = []string{"bash", "fish", "zsh"}

var completions = map[string]func([]completable) string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}

// completables returns the conversion, and then the subcommands.
func completables() []completable {
	var all []completable
	for _, each := range commands {
		c := newInvocation(&each)
		one := completable{name: each.name, summary: each.summary, runsProgram: each.runsProgram}
		flags := c.flags
		if each.flags == nil {
			one.options, flags = pprofOptions(c)
		}
		flags.VisitAll(func(f *pflag.Flag) { one.options = append(one.options, optionOf(f)) })
		all = append(all, one)
	}
	return append(all,
		completable{name: "help", summary: "explain a command or a group of flags", arguments: helpSubjects()},
		completable{name: "completion", summary: "print completions for a shell", arguments: shellNames})
}

func optionOf(f *pflag.Flag) option {
	o := option{spellings: []string{"--" + f.Name}}
	if f.Shorthand != "" {
		o.spellings = append(o.spellings, "-"+f.Shorthand)
	}
	o.value, o.description = pflag.UnquoteUsage(f)
	o.choices = choicesIn(o.description)
	return o
}

// choicesIn finds a flag's values in a description that ends in ": a, b or c", with any remarks in brackets.
func choicesIn(description string) []string {
	bare := regexp.MustCompile(` \([^)]*\)|;.*`).ReplaceAllString(description, "")
	_, list, _ := strings.Cut(bare, ": ")
	words := strings.Split(strings.Replace(list, " or ", ", ", 1), ", ")
	return slices.DeleteFunc(words, func(word string) bool { return word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") != "" })
}

// flagsOnly has pprof define its flags, and then stop.
type flagsOnly struct{ *pprofFlags }

func (flagsOnly) Parse(func()) []string { return nil }

// pprofOptions returns pprof's flags, and those of ours that go with them.
func pprofOptions(c *invocation) (theirs []option, ours *pflag.FlagSet) {
	flags := newPprofFlags(c, nil)
	_ = driver.PProf(&driver.Options{Flagset: flagsOnly{flags}}) // which fails for want of a profile
	flags.VisitAll(func(f *flag.Flag) {
		o := option{spellings: []string{"-" + f.Name}}
		o.value, o.description = flag.UnquoteUsage(f)
		o.description, _, _ = strings.Cut(o.description, "\n")
		if slices.Contains([]string{"output", "base", "diff_base"}, f.Name) {
			o.value = "FILE"
		}
		theirs = append(theirs, o)
	})
	return theirs, flags.addOurs()
}

func namesOf(all []completable) (names []string) {
	for _, c := range all {
		names = append(names, c.name)
	}
	return names
}
