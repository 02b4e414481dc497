package profile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

var jitModes = []string{"dwarf,32768", "fp"}

// recordRuntime records a command in a folder of its own, and moves its perf map beside the recording.
func recordRuntime(t *testing.T, mode string, command ...string) string {
	t.Helper()
	testenv.Need(t, command[0])
	dir := t.TempDir()
	recording := testenv.Record(t, []string{"-k", "1", "-F", "1000", "--call-graph", mode},
		append([]string{"sh", "-c", `cd "$0"; echo $$ > pid; exec "$@"`, dir}, command...)...)
	spin.Shell(t, `map=/tmp/perf-$(cat "$1/pid").map; [ ! -f $map ] || mv $map "$2"`, dir, filepath.Dir(recording))
	return recording
}

func TestNode(t *testing.T) {
	recordsHere(t)
	script, _ := filepath.Abs("testdata/runtimes/chain.js")
	leaf := "leaf " + script + ":1:14"
	chain := fmt.Sprintf("outer %[1]s:4:15;middle %[1]s:3:16;inner %[1]s:2:15;%s", script, leaf)
	check := func(t *testing.T, recording string, wantLines bool) {
		got := convertAlone(t, recording, profile.Options{})
		got.wantMostly(t, leaf)
		wantShare(t, "whole", withCalls(withCalls(got.stacks, chain), "node::Start").Where(isComplete), withCalls(got.stacks, leaf), 95)
		hasLines := false
		for _, l := range got.pprof(t).Location {
			line := l.Line[0]
			hasLines = hasLines || strings.HasPrefix(line.Function.Name, "middle ") && line.Function.Filename == script && line.Line == 3
		}
		if hasLines != wantLines {
			t.Errorf("middle has its line: %v, want %v", hasLines, wantLines)
		}
	}
	for _, mode := range jitModes {
		record := func(t *testing.T, flag string) string {
			t.Parallel()
			return recordRuntime(t, mode, "node", flag, "--no-turbo-inlining", "--interpreted-frames-native-stack", script)
		}
		t.Run("map/"+mode, func(t *testing.T) { check(t, record(t, "--perf-basic-prof"), false) })
		t.Run("jitdump/"+mode, func(t *testing.T) {
			recording, injected := record(t, "--perf-prof"), testenv.Temp(t, "injected.data")
			check(t, recording, true)
			testenv.Run(t, "perf", "--buildid-dir", t.TempDir(), "inject", "--jit", "-i", recording, "-o", injected)
			check(t, injected, false) // perf leaves the lines at other addresses than the code
		})
	}
}

func TestJava(t *testing.T) {
	recordsHere(t)
	classes := t.TempDir()
	testenv.Run(t, "javac", "-d", classes, "testdata/runtimes/Chain.java")
	const (
		leaf  = "int Chain.leaf(int)"
		chain = "int Chain.outer(int);int Chain.middle(int);int Chain.inner(int);" + leaf
		flag  = "-XX:+PreserveFramePointer"
	)
	hidden := filepath.Join(classes, "options")
	if err := os.WriteFile(hidden, []byte(flag), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, mode, option string
		whole              bool
	}{
		{"flag", jitModes[0], flag, true},
		{"flag that perf does not see", jitModes[1], "@" + hidden, true},
		{"flag that perf does not see", jitModes[0], "@" + hidden, true},
		{"no flag, first tier", jitModes[0], "-XX:TieredStopAtLevel=1", false},
		{"no flag", jitModes[0], "-XX:-TieredCompilation", false},
		{"no flag", jitModes[1], "-XX:-TieredCompilation", false},
		// The first compiler leaves the register alone, so all its chains look whole.
		{"no flag, first tier", jitModes[1], "-XX:TieredStopAtLevel=1", false},
	} {
		t.Run(c.name+"/"+c.mode, func(t *testing.T) {
			t.Parallel()
			got := convertAlone(t, recordRuntime(t, c.mode, "java", c.option, "-Xbatch", "-XX:-Inline",
				"-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-cp", classes, "Chain"), profile.Options{})
			got.wantMostly(t, leaf)
			inLeaf := withCalls(got.stacks, leaf)
			if c.whole {
				wantShare(t, "whole", withCalls(withCalls(inLeaf, chain), "JavaMain").Where(isComplete), inLeaf, 95)
				return
			}
			wantShare(t, "marked", withCalls(inLeaf, "[incomplete: Java without frame pointers];"+leaf), inLeaf, 100)
			got.wantProblem(t, flag)
		})
	}
}

// The JVM's SHA-512 stub uses the frame pointer's register on x86-64.
func TestJavaStubCostsOnlyItsOwnStacks(t *testing.T) {
	recordsHere(t)
	classes := t.TempDir()
	testenv.Run(t, "javac", "-d", classes, "testdata/runtimes/Chain.java", "testdata/runtimes/Hash.java")
	const java = `JAVA_TOOL_OPTIONS=-XX:+Preserve"FramePointer" exec java "$@"` // quoted, so that perf's command line hides it
	for _, mode := range jitModes {
		got := convertAlone(t, recordRuntime(t, mode, "sh", "-c", java, "sh", "-Xbatch", "-XX:CompileCommand=dontinline,Chain::*",
			"-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-cp", classes, "Hash"), profile.Options{})
		inLeaf := withCalls(got.stacks, "int Chain.leaf(int)")
		wantShare(t, mode, withCalls(inLeaf, "int Chain.outer(int);int Chain.middle(int)").Where(isComplete), inLeaf, 95)
	}
}

// A program that makes code and writes no map has whole stacks, and is told how to get names.
func TestJITCodeWithoutNames(t *testing.T) {
	recordsHere(t)
	program := testenv.Compile(t, "gcc", `
		#include <string.h>
		#include <sys/mman.h>
		// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
		static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
		int main(void) {
			void (*count)(long) = memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code, sizeof code);
			count(300000000);
		}`, testenv.Temp(t, "program"))
	got := convertAlone(t, testenv.Record(t, withCopies, program), profile.Options{})
	got.wantMostly(t, "main;[jit]")
	got.wantProblem(t, "perf-PID.map")
}
