package profile_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// hotCallsSource is a program with 48 hot calls of functions too large to inline without a profile.
// They are leaves with no frame, methods, generic functions and functions that call on, and half
// of the calls are in code that is itself inlined. It writes Go's own profile to its argument.
func hotCallsSource() string {
	var functions, calls strings.Builder
	body := strings.Repeat("\t\tx = x*6364136223846793005 + x>>7 ^ x<<3\n", 9)
	for i := range 48 {
		head, call, tail := fmt.Sprintf("hot%d(x uint64) uint64", i), fmt.Sprintf("hot%d(x)", i), "x"
		switch i % 4 {
		case 1:
			head, call = "(s *state) "+head, "shared."+call
		case 2:
			head = fmt.Sprintf("hot%d[T ~uint64](x T) T", i)
		case 3:
			tail = "opaque(x)"
		}
		fmt.Fprintf(&functions, "func %s {\n\tfor range 40 {\n%s\t}\n\treturn %s\n}\n\n", head, body, tail)
		if i/4%2 == 1 {
			fmt.Fprintf(&functions, "func via%d(x uint64) uint64 {\n\treturn %s\n}\n\n", i, call)
			call = fmt.Sprintf("via%d(x)", i)
		}
		fmt.Fprintf(&functions, "//go:noinline\nfunc stage%d(x uint64) uint64 {\n\tx++\n\treturn %s + 1\n}\n\n", i, call)
		fmt.Fprintf(&calls, "\t\tx = stage%d(x)\n", i)
	}
	return `package main

import (
	"os"
	"runtime/pprof"
)

type state struct{}

var shared state

//go:noinline
func opaque[T any](x T) T { return x }

` + functions.String() + `func main() {
	file, _ := os.Create(os.Args[1])
	pprof.StartCPUProfile(file)
	defer pprof.StopCPUProfile()
	var x uint64
	for range 50000 {
` + calls.String() + "\t}\n}\n"
}

func TestPGOInlinesWhatGosOwnProfileDoes(t *testing.T) {
	testenv.Need(t, "go")
	dir := t.TempDir()
	source, program := saveIn(t, dir, "main.go", []byte(hotCallsSource())), filepath.Join(dir, "hot")
	// This is what "go build -pgo" tells the compiler, but for one package and not the whole standard library.
	inlined := func(t *testing.T, flags, output string) []string {
		t.Helper()
		report, err := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-m "+flags, "-o", output, source).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, report)
		}
		calls := regexp.MustCompile(`main\.go:\S+ inlining call to \S*hot\d+`).FindAllString(string(report), -1)
		slices.Sort(calls)
		return slices.Compact(calls)
	}
	if calls := inlined(t, "", program); len(calls) > 0 {
		t.Fatalf("inlined with no profile: %v", calls)
	}

	for _, method := range []string{"dwarf", "fp"} {
		t.Run(method, func(t *testing.T) {
			own := testenv.Temp(t, "own.pprof")
			recording := testenv.Record(t, []string{"--no-bpf-event", "-F", "999", "--call-graph", method}, program, own)
			want := inlined(t, "-pgoprofile="+own, os.DevNull)
			got := inlined(t, "-pgoprofile="+pprofFile(t, recording, profile.Options{}), os.DevNull)
			missed := slices.DeleteFunc(slices.Clone(want), func(call string) bool { return slices.Contains(got, call) })
			t.Logf("%d of the %d calls that Go's profile inlines; %d in all", len(want)-len(missed), len(want), len(got))
			if len(want) < 24 || 100*len(missed) > 20*len(want) {
				t.Errorf("not inlined:\n%s", strings.Join(missed, "\n"))
			}
		})
	}
}
