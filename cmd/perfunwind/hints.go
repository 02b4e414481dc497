package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// checkDashes catches a long flag with one dash, as pprof's have: -output would pass for -o utput.
func (c *invocation) checkDashes(args []string) error {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		word, _, hasValue := strings.Cut(args[i], "=")
		name := strings.TrimLeft(word, "-")
		flag := c.flags.Lookup(name)
		if len(name) == 1 {
			flag = c.flags.ShorthandLookup(name)
		}
		switch {
		case flag == nil || name == word:
		case word == "-"+flag.Name:
			return usagef("unknown flag: %s; did you mean -%s?", word, word)
		case flag.NoOptDefVal == "" && !hasValue:
			i++ // its value
		}
	}
	return nil
}

// explainMissing adds a hint to the error for a recording that cannot be opened.
func explainMissing(err error, files []string) error {
	var missing *fs.PathError
	if !errors.As(err, &missing) || !slices.Contains(files, missing.Path) {
		return err
	}
	hint := ""
	switch near, _ := filepath.Glob(filepath.Join(filepath.Dir(missing.Path), "*.data*")); {
	case errors.Is(err, fs.ErrPermission):
		hint = "; perf makes its files private, so run as the user who recorded, or chown it"
	case missing.Op == "mmap" && strconv.IntSize == 32:
		hint = "; a recording must fit in the address space, so convert it on a 64-bit machine"
	case !errors.Is(err, fs.ErrNotExist):
	case missing.Path == "version":
		hint = "; did you mean perfunwind --version?"
	case missing.Path == defaultPath && hasContent(recordedPath):
		hint = "; to read what perfunwind record wrote, add " + recordedPath
	case closest(missing.Path, commandNames()) != "":
		hint = fmt.Sprintf("; did you mean perfunwind %s?", closest(missing.Path, commandNames()))
	case closest(missing.Path, near) != "":
		hint = fmt.Sprintf("; did you mean %s?", closest(missing.Path, near))
	default:
		hint = "; make one with: perf record --call-graph dwarf COMMAND"
	}
	return fmt.Errorf("%s: %w%s", missing.Path, missing.Err, hint)
}

// recordedPath is where record writes by default.
const recordedPath = "cpu.pb.gz"

// hasContent is false for a file that the shell has just emptied, to take our output.
func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// hint suggests the flag that an unknown one resembles.
func (c *invocation) hint(err error) string {
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) {
		var names []string
		c.flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		typed, _, _ := strings.Cut(cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName()), "=")
		if typed == "i" || typed == "input" {
			return "the recording needs no flag: perfunwind FILE"
		}
		if name := closest(typed, names); name != "" {
			return "did you mean --" + name + "?"
		}
	}
	return "see " + strings.Join(strings.Fields("perfunwind "+c.command.name+" --help"), " ")
}

// closest returns the candidate that is a typing slip or two from word, or starts with it, or else "".
func closest(word string, candidates []string) (best string) {
	least := min(len(word)/2, 3)
	for _, candidate := range candidates {
		d := distance(word, candidate)
		if len(word) > 2 && strings.HasPrefix(candidate, word) {
			d = 0
		}
		if d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts the letters that must be added, dropped or changed to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal = 1 + min(diagonal, row[j], row[j+1])
			}
			diagonal, row[j+1] = row[j+1], diagonal
		}
	}
	return row[len(b)]
}
