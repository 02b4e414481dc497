package stitch_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/stitchscore"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

func measure(t *testing.T, path string, size int) stitchscore.Score {
	t.Helper()
	score, err := stitchscore.Measure(t.Context(), path, size)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("cut to %d bytes: %v", size, score)
	return score
}

func record(t *testing.T, command ...string) string {
	return testenv.Record(t, []string{"-F", "1000", "-m", "32M", "--all-user", "--call-graph", "dwarf,65528"}, command...)
}

// In a call tree a function has one caller, so nothing may be wrong.
func TestCallTree(t *testing.T) {
	source := calltree.Generate(calltree.Options{Seed: 7, Functions: 60, Depth: 14, Plain: true}).Source()
	program := testenv.Compile(t, "gcc", source, testenv.Temp(t, "tree"), "-O2", "-pthread")
	s := measure(t, record(t, program, "0.6"), 512)
	if s.Cut < 100 || s.Restored < s.Cut/2 || s.Wrong > 0 {
		t.Errorf("%v; want most restored and none wrong", s)
	}
}

// How much of a real program can be restored depends on how many samples it
// got, so the bounds here are loose. docs/troubleshooting.md has the figures.
func TestRealPrograms(t *testing.T) {
	testenv.Need(t, "gcc", "python3")
	source := calltree.Generate(calltree.Options{Seed: 3, Functions: 500, Depth: 12}).Source()
	output := testenv.Temp(t, "tree.o")
	testenv.Compile(t, "gcc", source, output, "-fsyntax-only")
	for name, command := range map[string][]string{
		"gcc":     {"gcc", "-O2", "-c", output + ".c", "-o", output},
		"CPython": {"python3", "../../../bench/programs/mixed.py", "1.5"},
	} {
		t.Run(name, func(t *testing.T) {
			path, total := record(t, command...), stitchscore.Score{}
			for _, size := range []int{2 << 10, 8 << 10} {
				s := measure(t, path, size)
				total.Cut += s.Cut
				total.Restored += s.Restored
				total.Wrong += s.Wrong
			}
			if total.Restored < total.Cut/10 || total.Restored == 0 || total.Wrong > 5+total.Restored/20 {
				t.Errorf("%v; want over 10%% restored and under 5%% of those wrong", total)
			}
		})
	}
}
