package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

func TestHelpFitsAScreenAndNamesEveryFlag(t *testing.T) {
	for _, each := range commands {
		rows, columns := 40, 100
		if each.name == "" {
			rows = 24
			columns = 80
		}
		help := testenv.Run(t, "perfunwind", strings.Fields(each.name+" --help")...)
		lines := strings.Split(help, "\n")
		if len(lines) > rows || slices.ContainsFunc(lines, func(line string) bool { return len(line) > columns }) {
			t.Errorf("more than %d lines of %d columns:\n%s", rows, columns, help)
		}
		newInvocation(&each).flags.VisitAll(func(f *pflag.Flag) {
			if !slices.Contains(strings.Fields(help), "--"+f.Name) {
				t.Errorf("the help of %q lacks --%s", each.name, f.Name)
			}
		})
	}
}

func written(t *testing.T, name string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(testenv.Run(t, "perfunwind", args...)), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestManPageRendersWithEveryFlag(t *testing.T) {
	page := written(t, "perfunwind.1", "help", "man")
	if warnings, _ := exec.Command("groff", "-man", "-ww", "-z", page).CombinedOutput(); len(warnings) > 0 {
		t.Errorf("%s", warnings)
	}
	words := strings.Fields(testenv.Run(t, "groff", "-man", "-Tascii", "-P-cbou", page))
	for _, each := range commands {
		newInvocation(&each).flags.VisitAll(func(f *pflag.Flag) {
			if !slices.Contains(words, "--"+f.Name) {
				t.Errorf("--%s of %q is missing", f.Name, each.name)
			}
		})
	}
}

func TestOfferedValuesAreAccepted(t *testing.T) {
	offered := 0
	for _, c := range completables() {
		for _, o := range c.options {
			if c.name != "" && c.name != "top" {
				continue
			}
			for _, value := range o.choices {
				offered++
				args := strings.Fields(c.name + " absent.data")
				if c.name == "" {
					args = append(args, "--format=folded")
				}
				out, err := exec.Command("perfunwind", append(args, o.spellings[0], value)...).CombinedOutput()
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != exitFailed {
					t.Errorf("%s %s %s: %v: %s", c.name, o.spellings[0], value, err, out)
				}
			}
		}
	}
	if offered < 30 {
		t.Errorf("only %d values are offered", offered)
	}
}

// zshDriver types a line and a tab into a shell on a terminal of its own, and prints the line as it then is.
const zshDriver = `zmodload zsh/zpty
zpty z zsh -fi
zpty -w z "autoload compinit; compinit -uD; source $1; perfunwind() { print -r got: \$@ :end }"
zpty -w z "perfunwind $2"$'\t'
zpty -w z exit
while zpty -r z line; do [[ $line = *got:*:end* && $line != *print* ]] && print -r -- ${${line#*got:}%:end*}; done
true`

func TestShellsComplete(t *testing.T) {
	complete := map[string]func(t *testing.T, script, line string) string{
		"bash": func(t *testing.T, script, line string) string {
			const driver = `source "$1"; COMP_WORDS=(perfunwind $2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _perfunwind; echo "${COMPREPLY[@]}"`
			return testenv.Run(t, "bash", "-c", driver, "-", script, line)
		},
		"fish": func(t *testing.T, script, line string) string {
			out := testenv.Run(t, "fish", "-N", "-c", `source $argv[1]; complete -C "perfunwind $argv[2]"`, script, line)
			word, _, _ := strings.Cut(out, "\t")
			return word
		},
		"zsh": func(t *testing.T, script, line string) string {
			words := strings.Fields(testenv.Run(t, "zsh", "-fc", zshDriver, "-", script, line))
			return strings.Join(words[max(len(words)-1, 0):], "")
		},
	}
	for _, shell := range shellNames {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			script := written(t, "script", "completion", shell)
			for line, want := range map[string]string{
				"insp": "inspect", "--form": "--format", "a.data --format fo": "folded", "top --by li": "line", "top --so": "--sort",
				"record -F 99 --off": "--off-cpu", "pprof -pee": "-peek", "help filt": "filters", "-q help_t": "help_test.go",
			} {
				if got := strings.TrimSpace(complete[shell](t, script, line)); got != want {
					t.Errorf("%q completes to %q, want %q", line, got, want)
				}
			}
		})
	}
}

func TestBashCompletionPassesShellCheck(t *testing.T) {
	testenv.Run(t, "shellcheck", written(t, "perfunwind.bash", "completion", "bash"))
}
