package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const convertHelp = `perfunwind turns a Linux perf recording into a pprof profile.

Usage:
{commands}
Examples:
  perfunwind perf.data > cpu.pb.gz
  perfunwind record -o flame.html ./app
`

// A topic is a group of flags that several commands share. A command's help only names them.
type topic struct{ name, text string }

var topics = []topic{
	{"stacks", "These say how stacks are unwound, and which frames they show."},
	{"filters", "A sample must pass all filters that are given. A repeated flag adds to its list."},
	{"files", "These say where the binaries that ran, and their debug files, are to be found."},
	{"general", `With no FILE, the recording is what is piped in, or else perf.data. "-" is stdin.
"perfunwind completion SHELL" prints completions for bash, zsh or fish,
and "perfunwind help man" the manual page.`},
}

const topicKey = "topic"

// addShared adds a topic's flags, but for those that the command has given a meaning of its own.
func (c *invocation) addShared(topic string, define func(*pflag.FlagSet)) {
	shared := newFlagSet()
	define(shared)
	shared.VisitAll(func(f *pflag.Flag) { f.Annotations = map[string][]string{topicKey: {topic}} })
	c.flags.AddFlagSet(shared)
}

// flagsOf returns the flags of a topic or, for "", those that are the command's own.
func flagsOf(all *pflag.FlagSet, topic string) *pflag.FlagSet {
	some := newFlagSet()
	all.VisitAll(func(f *pflag.Flag) {
		if strings.Join(f.Annotations[topicKey], "") == topic {
			some.AddFlag(f)
		}
	})
	return some
}

func flagUsages(flags *pflag.FlagSet) string {
	return strings.ReplaceAll(flags.FlagUsagesWrapped(100), "[=true|false]", "             ")
}

// sharedUsage names the flags of each topic.
func sharedUsage(all *pflag.FlagSet) string {
	lines := "More flags, which \"perfunwind help TOPIC\" explains:\n"
	for _, t := range topics {
		var names []string
		flagsOf(all, t.name).VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		if names != nil {
			lines += fmt.Sprintf("  %-8s %s\n", t.name, strings.Join(names, " "))
		}
	}
	return lines
}

func (each *command) synopsis() string {
	return strings.TrimSpace(each.name + " " + each.arguments)
}

// usage returns the text that was asked for.
func (c *invocation) usage() string {
	if c.helpText != "" {
		return c.helpText
	}
	var lines strings.Builder
	for _, each := range commands {
		fmt.Fprintf(&lines, "  perfunwind %-17s  %s\n", each.synopsis(), each.summary)
	}
	help := strings.Replace(c.command.help, "{commands}", lines.String(), 1)
	return help + "\nFlags:\n" + flagUsages(flagsOf(c.flags, "")) + sharedUsage(c.flags)
}

// helpSubjects returns what may follow "perfunwind help".
func helpSubjects() []string {
	subjects := commandNames()
	for _, t := range topics {
		subjects = append(subjects, t.name)
	}
	return append(subjects, "man")
}

func printing(text string) *invocation { return &invocation{help: true, helpText: text} }

// parseHelp parses what follows "perfunwind help".
func parseHelp(args []string) (*invocation, error) {
	if len(args) == 0 || args[0] == "-h" || args[0] == "--help" {
		return parseArgs([]string{"--help"})
	}
	subject := strings.Join(args, " ")
	for _, t := range topics {
		if t.name == subject {
			return printing(t.text + "\n\n" + flagUsages(flagsOf(newInvocation(&commands[0]).flags, t.name))), nil
		}
	}
	switch {
	case subject == "man":
		return printing(manPage()), nil
	case slices.Contains(commandNames(), subject):
		return parseArgs([]string{subject, "--help"})
	}
	return nil, usagef("help: %q is not one of %v", subject, helpSubjects())
}

// parseCompletion parses what follows "perfunwind completion".
func parseCompletion(args []string) (*invocation, error) {
	script := completions[strings.Join(args, " ")]
	if script == nil {
		return nil, usagef("completion takes one of %v, as in: source <(perfunwind completion bash)", shellNames)
	}
	return printing(script(completables())), nil
}
