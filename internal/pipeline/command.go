package pipeline

import (
	"regexp"
	"slices"
	"strings"
)

// Command returns perf's command line as it may be shared: without the program's
// arguments, which can hold secrets, and without addresses, which can be the kernel's.
func (h Header) Command() string { return shareable(h.CommandLine) }

func shareable(args []string) string {
	n := min(ownWords(args), len(args))
	line := strings.Join(strings.Fields(strings.Join(args[:n], " ")), " ") // an argument may have line breaks
	if n < len(args) {
		line += " ..."
	}
	return regexp.MustCompile(`(?i)0x[0-9a-f]{8,}|ffff[0-9a-f]{12}`).ReplaceAllString(line, "0x...")
}

// ownWords counts the words of perf's command line up to and including the program's name.
//
// The value of an option that is not known is taken for the program, which hides too much and never too little.
func ownWords(args []string) int {
	i := 1
	for ; i < len(args) && strings.HasPrefix(args[i], "-"); i++ {
		if slices.Contains([]string{"--buildid-dir", "--debug", "--debug-file", "--debugfs-dir"}, args[i]) {
			i++
		}
	}
	if i >= len(args) || args[i] != "record" { // the letters of "perf c2c record" and its like mean other things
		return i + 1
	}
	return len(args) - len(parseCommand(args[i:]).workload) + 1
}
