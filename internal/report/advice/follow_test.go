package advice_test

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// follow checks that before has a problem whose remedy says some words, and that in each of afters, which took that
// advice, the problem is gone. A program's start and end may keep a tenth of it. The guard reads the words from the source.
func follow(t *testing.T, words string, before profile.Stats, afters ...profile.Stats) {
	t.Helper()
	words, _, _ = strings.Cut(words, "%")
	at := slices.IndexFunc(before.Problems, func(p profile.Problem) bool { return strings.Contains(p.Remedy, words) })
	if at < 0 || len(afters) == 0 {
		t.Fatalf("no remedy says %q: %+v", words, before)
	}
	kind := func(p profile.Problem) []string { // its first clause, without figures and paths
		clause, _, _ := strings.Cut(p.What, ", ")
		return slices.DeleteFunc(strings.Fields(clause), func(word string) bool { return strings.ContainsAny(word, "/0123456789") })
	}
	had := before.Problems[at]
	for i, after := range afters {
		left := slices.ContainsFunc(after.Problems, func(p profile.Problem) bool {
			return slices.Equal(kind(p), kind(had)) && 10*p.Samples*before.Samples >= had.Samples*after.Samples
		})
		if left || 2*(after.Complete+after.Guessed) <= after.Samples {
			t.Errorf("way %d to follow %q gives %+v", i+1, had.Remedy, after)
		}
	}
}

// prelude has spin, which takes 60 ms of CPU time, nearly all in itself.
const prelude = `
#include <time.h>
#define NOINLINE __attribute__((noinline, noclone))
volatile long sink;
NOINLINE void spin(void) { for (clock_t end = clock() + 60000; clock() < end;) for (int i = 0; i < 200000; i++) sink++; }
`

const (
	plainMain = `int main(void) { spin(); return 0; }`
	framed    = "-fno-omit-frame-pointer"
	dwarf     = "--call-graph dwarf"
)

// needsX86 starts a test that builds and records programs.
func needsX86(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" || testing.Short() {
		t.Skip("builds and records x86-64 programs")
	}
	t.Parallel()
}

func build(t *testing.T, source string, flags ...string) string {
	t.Helper()
	return testenv.Compile(t, "gcc", prelude+source, testenv.Temp(t, "program"), append([]string{"-O1", "-Wl,--build-id"}, flags...)...)
}

// record leaves out build ids, which perf is slow to collect.
func record(t *testing.T, flags string, command ...string) string {
	t.Helper()
	return testenv.Record(t, strings.Fields("--no-buildid -m 4M -F 2000 "+flags), command...)
}

func convert(t *testing.T, path string, opts profile.Options) profile.Stats {
	t.Helper()
	opts.BuildIDDir = t.TempDir()
	opts.Symbolize = profile.SymbolizeFunctions
	if opts.DebuginfodURLs == nil {
		opts.DebuginfodURLs = []string{}
	}
	result, err := profile.Convert(t.Context(), opts, path)
	if err != nil {
		t.Fatal(err)
	}
	return result.Stats
}

// run records and converts.
func run(t *testing.T, flags string, command ...string) profile.Stats {
	t.Helper()
	return convert(t, record(t, flags, command...), profile.Options{})
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// moved returns a copy of a recording in which a text is replaced by another, which is no longer.
func moved(t *testing.T, recording, from, to string) string {
	t.Helper()
	padded := to + strings.Repeat("\x00", len(from)-len(to))
	return write(t, testenv.Temp(t, "moved.data"), bytes.ReplaceAll(read(t, recording), []byte(from), []byte(padded)))
}
