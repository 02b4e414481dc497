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

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// installed returns the programs that match a pattern in the folder of conda environments that PERFUNWIND_RUNTIMES names.
func installed(t *testing.T, pattern string) []string {
	t.Helper()
	dir := os.Getenv("PERFUNWIND_RUNTIMES")
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	if dir == "" || len(paths) == 0 {
		testenv.Unavailable(t, "no %s in $PERFUNWIND_RUNTIMES", pattern)
	}
	return paths
}

// removeDump deletes the jitdump that a recorded runtime left in /tmp, once the test is over.
func removeDump(t *testing.T, recording string) string {
	dump := regexp.MustCompile(`/tmp/jit-\d+\.dump`).Find(bytesOfFile(t, recording))
	t.Cleanup(func() { _ = os.Remove(string(dump)) })
	return recording
}

func (o outcome) wantNoProblem(t *testing.T, text string) {
	t.Helper()
	if o.says(text) {
		t.Errorf("a problem still says %q: %v", text, o.Stats.Problems)
	}
}

const pythonChain = `
def leaf(n):
    s = 0
    for i in range(n):
        s += i * i
    return s
def middle(n): return leaf(n) + 1
def outer(n): return middle(n) + 1
outer(2_000_000)`

func TestPython(t *testing.T) {
	recordsHere(t)
	const (
		leaf  = "py::leaf:<string>"
		chain = "py::<module>:<string>;py::outer:<string>;py::middle:<string>;" + leaf
	)
	for _, python := range installed(t, "py3.*/bin/python") {
		version := filepath.Base(filepath.Dir(filepath.Dir(python)))
		for _, mode := range []string{"perf", "perf_jit"} {
			if version == "py3.12" && mode == "perf_jit" {
				continue
			}
			t.Run(version+"/"+mode, func(t *testing.T) {
				recording := removeDump(t, recordRuntime(t, "dwarf", python, "-S", "-X", mode, "-c", pythonChain))
				got := convertAlone(t, recording, profile.Options{Hide: "^/", NoKernel: true})
				got.wantMostly(t, leaf)
				wantShare(t, "whole", withCalls(got.stacks, chain).Where(isComplete), withCalls(got.stacks, leaf), 95)
				got.wantNone(t, "_PyEval_EvalFrameDefault")
				got.wantNoProblem(t, "-X perf")
			})
		}
	}
}

// The map is first read while the program has yet to call its last functions.
func TestPythonThroughPipe(t *testing.T) {
	recordsHere(t)
	perf := exec.CommandContext(t.Context(), "perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf", "-o", "-",
		installed(t, "py3.12/bin/python")[0], "-S", "-X", "perf", "-c", "for i in range(8_000_000): pass"+pythonChain)
	stream, err := perf.StdoutPipe()
	if err == nil {
		err = perf.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	got := convertAlone(t, "-", profile.Options{Stdin: stream})
	if err := perf.Wait(); err != nil {
		t.Fatal(err)
	}
	for _, pid := range got.pprof(t).Sample[0].NumLabel["pid"] {
		_ = os.Remove(fmt.Sprintf("/tmp/perf-%d.map", pid))
	}
	inLeaf := withCalls(got.stacks, "py::leaf:<string>")
	wantShare(t, "whole", withCalls(inLeaf, "py::outer:<string>").Where(isComplete), inLeaf, 95)
}

// TestPython follows the remedies.
func TestPlainPython(t *testing.T) {
	recordsHere(t)
	python := installed(t, "py3.12/bin/python")[0]
	got := convertAlone(t, recordRuntime(t, "dwarf", python, "-S", "-c", pythonChain), profile.Options{})
	got.wantProblem(t, "Python's own functions do not show", "run python with -X perf")
}

func TestDotNet(t *testing.T) {
	recordsHere(t)
	dotnet := installed(t, "dotnet/lib/dotnet/dotnet")[0]
	framework := installed(t, "dotnet/lib/dotnet/shared/Microsoft.NETCore.App/*")[0]
	const noICU = "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"
	program := testenv.Temp(t, "Chain.dll")
	testenv.Run(t, "env", noICU, dotnet, installed(t, "dotnet/lib/dotnet/sdk/*/Roslyn/bincore/csc.dll")[0], "-optimize", "-out:"+program,
		"-lib:"+framework, "-r:System.Private.CoreLib.dll,System.Runtime.dll,System.Console.dll", "testdata/runtimes/Chain.cs")
	config := `{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "` + filepath.Base(framework) + `"}}}`
	if err := os.WriteFile(strings.TrimSuffix(program, "dll")+"runtimeconfig.json", []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	record := func(settings ...string) outcome {
		command := slices.Concat([]string{"env", noICU}, settings, []string{dotnet, program})
		return convertAlone(t, removeDump(t, recordRuntime(t, "dwarf", command...)), profile.Options{})
	}
	const (
		remedy = "DOTNET_PerfMapEnabled=1 DOTNET_PerfMapStubGranularity=2"
		leaf   = "int64 [Chain] Chain::Leaf(int32)"
		chain  = "void [Chain] Chain::Main();int64 [Chain] Chain::Outer(int32);int64 [Chain] Chain::Middle(int32);" + leaf
	)
	record().wantProblem(t, "without a name", remedy)

	// With a map alone, optimized methods hide their callers, and each such stack must say so.
	got := record("DOTNET_PerfMapEnabled=3", "DOTNET_TieredCompilation=0")
	inLeaf := withCalls(got.stacks, leaf)
	wantShare(t, "marked", withCalls(inLeaf, "[missing caller]"), inLeaf, 95)
	got.wantProblem(t, "skipped a caller", remedy)

	got = record(strings.Fields(remedy)...)
	got.wantMostly(t, leaf)
	wantShare(t, "whole", withCalls(got.stacks, chain).Where(isComplete), withCalls(got.stacks, leaf), 95)
	got.wantNoProblem(t, "without a name in [jit]")
}

func TestRuntimeSwitches(t *testing.T) {
	recordsHere(t)
	scripts, _ := filepath.Abs("testdata/runtimes")
	beams := t.TempDir()
	testenv.Run(t, "erlc", "-o", beams, "testdata/runtimes/chain.erl")
	php := []string{"-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=16M", "-d", "opcache.jit=function",
		"-d", "opcache.file_update_protection=0", scripts + "/chain.php"}
	for _, c := range []struct {
		runtime, remedy string
		args            []string
		calls           string
	}{
		{"node", "--perf-prof --interpreted-frames-native-stack", []string{"--no-turbo-inlining", scripts + "/chain.js"},
			"leaf " + scripts + "/chain.js:1:14"},
		{"php", "-d opcache.jit_debug=0x10", php, "JIT$leaf"},
		{"erl", "+JPperf true", []string{"-noshell", "-pa", beams, "-s", "chain", "main"}, "chain:outer/1;chain:middle/1;chain:leaf/2"},
	} {
		t.Run(c.runtime, func(t *testing.T) {
			record := func(flags ...string) outcome {
				command := slices.Concat([]string{c.runtime}, flags, c.args)
				return convertAlone(t, removeDump(t, recordRuntime(t, jitModes[0], command...)), profile.Options{})
			}
			record().wantProblem(t, c.remedy)
			got := record(strings.Fields(c.remedy)...)
			got.wantNoProblem(t, c.remedy)
			wantShare(t, "whole", withCalls(got.stacks, c.calls).Where(isComplete), withCalls(got.stacks, c.calls), 95)
		})
	}
	t.Run("php with a jitdump", func(t *testing.T) {
		command := slices.Concat([]string{"php", "-d", "opcache.jit_debug=0x20"}, php)
		got := convertAlone(t, removeDump(t, recordRuntime(t, jitModes[0], command...)), profile.Options{})
		inLeaf := withCalls(got.stacks, "JIT$leaf")
		wantShare(t, "whole", withCalls(inLeaf, "zend_execute").Where(isComplete), inLeaf, 95)
	})
}

func TestGeneratedCode(t *testing.T) {
	recordsHere(t)
	program := testenv.Compile(t, "gcc", readText(t, "testdata/runtimes/generator.c"), testenv.Temp(t, "generator"), "-O2")
	convert := func(t *testing.T, opts profile.Options, args ...string) outcome {
		return convertAlone(t, recordRuntime(t, "dwarf", append([]string{program}, args...)...), opts)
	}
	t.Run("unwinding record", func(t *testing.T) {
		convert(t, profile.Options{}, "dump").wantMostly(t, "main;dispatch;generated;spin")
		convert(t, profile.Options{Unwind: profile.UnwindDWARF}, "dump").wantMostly(t, "main;dispatch;generated;spin")
	})
	for _, file := range []string{"dump", "map"} {
		t.Run("worker inherits "+file, func(t *testing.T) {
			got := convert(t, profile.Options{}, file, "fork")
			got.wantMostly(t, "generated;spin")
			got.wantNone(t, "later")
		})
	}
	t.Run("worker's own code has no name of its parent's", func(t *testing.T) {
		got := convert(t, profile.Options{}, "map", "fork", "own")
		got.wantMostly(t, "[jit];spin")
		got.wantNone(t, "later")
	})
}

func TestFiberEntryIsRoot(t *testing.T) {
	recordsHere(t)
	program := testenv.Compile(t, "g++", `
		#include <boost/context/fiber.hpp>
		__attribute__((noinline)) void spin() { for (long i = 0; i < 300000000; i++) asm volatile(""); }
		int main() {
			using boost::context::fiber;
			fiber{[](fiber &&back) { spin(); return std::move(back); }}.resume();
		}`, testenv.Temp(t, "fiber"), "-O2", "-Wl,--no-as-needed", "-lboost_context")
	inSpin := withCalls(convertAlone(t, testenv.Record(t, withCopies, program), profile.Options{}).stacks, "spin")
	wantShare(t, "whole", inSpin.Where(func(s calltree.Stack) bool { return s.Root() == "make_fcontext" }), inSpin, 99)
}

func TestHide(t *testing.T) {
	recordsHere(t)
	program := testenv.Compile(t, "gcc", `
		static inline __attribute__((always_inline)) void inlined(void) { for (long i = 0; i < 200000000; i++) asm volatile(""); }
		__attribute__((noinline)) void inner(void) { inlined(); }
		__attribute__((noinline)) void outer(void) { inner(); asm volatile(""); }
		int main(void) { outer(); return 0; }`, testenv.Temp(t, "program"), "-O1", "-g")
	recording := testenv.Record(t, withCopies, program)
	for pattern, want := range map[string]string{
		"^outer$": "main;inner;inlined", "^inner$": "main;outer;inlined", "^in": "main;outer", ".": "[hidden]",
		"/program$": "__libc_start_call_main",
	} {
		got := convertAlone(t, recording, profile.Options{Hide: pattern})
		got.wantMostly(t, want)
		for _, s := range got.stacks {
			if slices.ContainsFunc(s.Frames, func(name string) bool { return name[0] != '[' && regexp.MustCompile(pattern).MatchString(name) }) {
				t.Errorf("--hide %s left %v", pattern, s.Frames)
			}
		}
		if got.stacks.Samples() != got.Stats.Samples || got.pprof(t).CheckValid() != nil {
			t.Errorf("--hide %s: %d of %d samples, %v", pattern, got.stacks.Samples(), got.Stats.Samples, got.pprof(t).CheckValid())
		}
	}
	byBinary := convertAlone(t, recording, profile.Options{Hide: "/program$"})
	byBinary.wantNone(t, "main", "inlined")
	if _, err := profile.Convert(t.Context(), profile.Options{Hide: "("}, recording); err == nil || !strings.Contains(err.Error(), "--hide") {
		t.Errorf("a bad pattern gives %v", err)
	}
}
