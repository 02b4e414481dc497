package session

import (
	"regexp"
	"slices"
	"strings"
)

// Command returns perf's command line as it may be shared: without the program's
// arguments, which can hold secrets, and without addresses, which can be the kernel's.
func (r *Recording) Command() string { return shareable(r.CommandLine) }

func shareable(args []string) string {
	n := min(ownWords(args), len(args))
	line := strings.Join(args[:n], " ")
	if n < len(args) {
		line += " ..."
	}
	return regexp.MustCompile(`(?i)0x[0-9a-f]{8,}|ffff[0-9a-f]{12}`).ReplaceAllString(line, "0x...")
}

// ownWords counts the words of perf's command line up to and including the program's name.
//
// The value of an option that is not listed here is taken for the program,
// which hides too much and never too little.
func ownWords(args []string) int {
	i := skipOptions(args, 1, "", []string{"buildid-dir", "debug", "debug-file", "debugfs-dir"})
	if i >= len(args) || args[i] != "record" { // the letters of "perf c2c record" and its like mean other things
		return i + 1
	}
	return 1 + skipOptions(args, i+1, "CFGcejkmoprtu", []string{
		"affinity", "branch-filter", "call-graph", "cgroup", "clockid", "control", "count", "cpu", "delay", "event",
		"filter", "freq", "max-size", "mmap-flush", "mmap-pages", "off-cpu-thresh", "output", "pid",
		"proc-map-timeout", "realtime", "synth", "tid", "uid", "vmlinux",
	})
}

// skipOptions returns the index of the first word from i on that is neither an option nor its value.
// letters and names are the options that must have a value.
func skipOptions(args []string, i int, letters string, names []string) int {
	const optional = "ISz" // letters whose value, if any, is in the same word
	for ; i < len(args) && strings.HasPrefix(args[i], "-"); i++ {
		name, long := strings.CutPrefix(args[i], "--")
		switch {
		case name == "":
			return i + 1
		case long && slices.Contains(names, name):
			i++
		case !long && strings.IndexAny(name, letters+optional) == len(name)-1 && !strings.ContainsAny(name, optional):
			i++
		}
	}
	return i
}
