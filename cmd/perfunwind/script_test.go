package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// TestMain puts the command on PATH, under both its names.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"perfunwind": main, "perf_to_profile": main})
}

func fixture(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", "testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestScripts(t *testing.T) {
	pprof := strings.TrimSpace(testenv.Run(t, "go", "tool", "-n", "pprof"))
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PPROF", pprof)
			env.Setenv("ROOT", fixture(t, "root"))
			env.Setenv("DEMO", fixture(t, "demo.data"))
			env.Setenv("FIXTURES", fixture(t, "x86_64"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "patch": patch},
	})
}

// exits CODE ARGS... runs perfunwind, which must fail with that code and leave stdout empty.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec("perfunwind", args[1:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	if ts.ReadFile("stdout") != "" {
		ts.Fatalf("a failed run wrote to stdout")
	}
}

// patch FILE OLD NEW replaces bytes in a file. The last two may have Go's escapes.
func patch(ts *testscript.TestScript, _ bool, args []string) {
	old, err1 := strconv.Unquote(`"` + args[1] + `"`)
	with, err2 := strconv.Unquote(`"` + args[2] + `"`)
	data := ts.ReadFile(args[0])
	if err1 != nil || err2 != nil || len(old) != len(with) || !strings.Contains(data, old) {
		ts.Fatalf("cannot replace %s", args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(data, old, with)), 0o644))
}
