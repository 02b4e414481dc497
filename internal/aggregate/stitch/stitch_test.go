package stitch_test

import (
	"os"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/stitchscore"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// measure compiles a program, records a run of it with each argument, and scores that recording.
func measure(t *testing.T, source string, size int, args ...string) stitchscore.Score {
	t.Helper()
	program := testenv.Compile(t, "gcc", source, testenv.Temp(t, "program"), "-O2", "-pthread")
	command := append([]string{"sh", "-c", `for arg; do "$0" "$arg"; done`, program}, args...)
	path := testenv.Record(t, []string{"-F", "1000", "-m", "32M", "--all-user", "--call-graph", "dwarf,65528"}, command...)
	score, err := stitchscore.Measure(t.Context(), size, path)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(score)
	return score
}

func wantRestored(t *testing.T, s stitchscore.Score, percent float64) {
	t.Helper()
	cut := s.Samples - s.Complete
	if cut < 50 || stitchscore.Percent(s.Restored-s.Complete, cut) < percent || s.False > 0 {
		t.Errorf("want %v%% of the cut stacks restored, and no false frame", percent)
	}
}

// In a call tree a function has one caller, so nothing may be wrong.
func TestCallTree(t *testing.T) {
	source := calltree.Generate(calltree.Options{Seed: 7, Functions: 60, Depth: 14, Plain: true}).Source()
	wantRestored(t, measure(t, source, 512, "0.6"), 50)
}

const prelude = `
#include <time.h>
#define FUNCTION __attribute__((noipa)) void
volatile long sink;
FUNCTION spin(void) { for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;) for (int i = 0; i < 99999; i++) sink++; }
`

// No sample shows the caller of large, or between at all. The room is written because a copy stops at an untouched page.
func TestFrameLargerThanTheCopy(t *testing.T) {
	wantRestored(t, measure(t, prelude+`
FUNCTION large(void) { volatile char room[12000]; for (int i = 0; i < sizeof room; i++) room[i] = 0; spin(); sink += room[0]; }
FUNCTION between(void) { large(); sink++; }
int main(void) { spin(); between(); return 0; }`, 8192, "-"), 90)
}

// Only the first run shows the callers of inner, and its stack is at another address. No call names its callee.
func TestAnotherRun(t *testing.T) {
	wantRestored(t, measure(t, prelude+`
FUNCTION deep(void) { volatile char room[5000]; for (int i = 0; i < sizeof room; i++) room[i] = 0; spin(); sink += room[0]; }
FUNCTION choose(void (*f)(void)) { f(); sink++; }
FUNCTION inner(void (*f)(void)) { volatile char room[5000]; for (int i = 0; i < sizeof room; i++) room[i] = 0; choose(f); sink += room[0]; }
void (*volatile pointer)(void (*)(void)) = inner;
int main(int argc, char **argv) { pointer(*argv[1] == 'd' ? deep : spin); return 0; }`, 8192, "shallow", "deep"), 90)
}

func TestProgramBuiltToFool(t *testing.T) {
	source, err := os.ReadFile("../../../bench/stitch/programs/fool.c")
	if err != nil {
		t.Fatal(err)
	}
	if s := measure(t, string(source), 8192, "1"); s.Samples-s.Complete < 100 || s.False+s.WrongCall > s.Samples/100 {
		t.Error("want a false frame in at most 1% of the stacks")
	} else if s.Grafted == 0 {
		t.Error("want main found across the gaps")
	}
}

// No sample shows any of the four callers between large and main, with or without frame pointers.
func TestUnseenCallers(t *testing.T) {
	const callers = `
FUNCTION large(void) { volatile char room[12000]; for (int i = 0; i < sizeof room; i++) room[i] = 0; spin(); sink += room[0]; }
#define CALLER(name, callee, size) FUNCTION name(void) { volatile char room[size]; room[0] = 0; callee(); sink += room[0]; }
CALLER(a, large, 100) CALLER(b, a, 200) CALLER(c, b, 300) CALLER(d, c, 400)
CALLER(never_called, b, 900)
int main(void) { spin(); d(); return 0; }`
	for _, pragma := range []string{"", `#pragma GCC optimize ("no-omit-frame-pointer")`} {
		s := measure(t, pragma+prelude+callers, 8192, "-")
		if wantRestored(t, s, 90); s.Grafted > 0 {
			t.Error("want no gap")
		}
	}
}
