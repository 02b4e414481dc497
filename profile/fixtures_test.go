package profile_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/profile"
)

const (
	copyFull       = "[incomplete: stack copy full]"
	noUnwindInfo   = "[incomplete: no unwind information]"
	noFramePointer = "[incomplete: no frame pointer]"
	binaryMissing  = "[incomplete: binary not found]"
)

var chainStacks = []string{
	"_start;main;saves",
	"_start;main;saves;grows",
	"_start;main;saves;grows;inlined;leaf",
}

var callsStacks = []string{
	"_start;main;recurse;recurse;recurse;recurse;recurse;bottom",
	"_start;main;tail_caller",
	"_start;main;tail_callee",
	"_start;main;ends_in_call;never_returns",
}

var bareStacks = []string{"_start;main;caller", "_start;main;caller;bare;callback"}

var saveRestoreStacks = append([]string{
	"_start;main;saves;__riscv_save_2",
	"_start;main;__riscv_restore_2", // a tail call
}, chainStacks...)

var sigpageStacks = []string{
	"_start;main;interrupted;[sigpage];arm_plain",
	"_start;main;interrupted;[sigpage];arm_info",
	"_start;main;interrupted;[sigpage];thumb_plain",
	"_start;main;interrupted;[sigpage];thumb_info",
}

// fixtures lists the recordings in testdata with the stacks where they spend
// their time. Each of those must occur, and any other must be the start of one.
var fixtures = []struct {
	file    string
	samples int64
	stacks  []string
}{
	{file: "demo.data", samples: 129, stacks: []string{
		"_start;main;serve;parse_request;next_token",
		"_start;main;serve;parse_request;next_token;hash",
		"_start;main;serve;run_query;find_row",
		"_start;main;serve;run_query;find_row;hash",
		"_start;main;serve;write_reply",
	}},
	{file: "x86_64/calls.data", samples: 105, stacks: callsStacks},
	{file: "x86_64/fp.data", samples: 125, stacks: chainStacks},
	{file: "x86_64/debugframe.data", samples: 74, stacks: chainStacks},
	{file: "x86_64/nocfi.data", samples: 86, stacks: chainStacks},
	{file: "x86_64/bare.data", samples: 63, stacks: bareStacks},

	{file: "i386/calls.data", samples: 47, stacks: callsStacks},
	{file: "i386/fp.data", samples: 62, stacks: chainStacks},
	{file: "i386/debugframe.data", samples: 40, stacks: chainStacks},
	{file: "i386/nocfi.data", samples: 41, stacks: chainStacks},
	{file: "i386/bare.data", samples: 31, stacks: bareStacks},

	{file: "arm64/calls.data", samples: 48, stacks: callsStacks},
	{file: "arm64/fp.data", samples: 59, stacks: chainStacks},
	{file: "arm64/debugframe.data", samples: 55, stacks: chainStacks},
	{file: "arm64/nocfi.data", samples: 55, stacks: chainStacks},
	{file: "arm64/bare.data", samples: 30, stacks: bareStacks},
	{file: "arm64/pac.data", samples: 61, stacks: chainStacks},
	{file: "arm64/outlined.data", samples: 13, stacks: []string{"_start;main;in_register;piece", "_start;main;on_stack;piece"}},
	{file: "arm64/compat.data", samples: 9, stacks: sigpageStacks},
	{file: "sve/spills.data", samples: 98, stacks: []string{"_start;main;outer", "_start;main;outer;inner", "_start;main;outer;inner;leaf"}},

	{file: "arm/calls.data", samples: 38, stacks: callsStacks},
	{file: "arm/fp.data", samples: 47, stacks: chainStacks},
	{file: "arm/debugframe.data", samples: 50, stacks: chainStacks},
	{file: "arm/nocfi.data", samples: 57, stacks: chainStacks},
	{file: "arm/bare.data", samples: 24, stacks: bareStacks},
	{file: "arm/exidx.data", samples: 50, stacks: chainStacks},
	{file: "arm/gccfp.data", samples: 47, stacks: chainStacks},
	// The kernel cannot follow GCC's frames.
	{file: "arm/gccfp-fp.data", samples: 47, stacks: []string{
		noFramePointer + ";saves", noFramePointer + ";grows", noFramePointer + ";leaf",
	}},
	{file: "arm/sigpage.data", samples: 9, stacks: sigpageStacks},

	{file: "riscv64/calls.data", samples: 67, stacks: callsStacks},
	// The kernel loses its way in GCC's leaves.
	{file: "riscv64/fp.data", samples: 83, stacks: []string{
		"_start;main;saves", "_start;main;saves;grows", noFramePointer + ";grows;inlined;leaf",
	}},
	{file: "riscv64/debugframe.data", samples: 76, stacks: chainStacks},
	{file: "riscv64/nocfi.data", samples: 82, stacks: chainStacks},
	{file: "riscv64/bare.data", samples: 42, stacks: bareStacks},
	{file: "riscv64/saverestore.data", samples: 83, stacks: saveRestoreStacks},
}

func TestFixtures(t *testing.T) {
	for _, f := range fixtures {
		t.Run(f.file, func(t *testing.T) {
			stacks := fixtureStacks(t, f.file, profile.Options{})
			if got := stacks.Samples(); got != f.samples {
				t.Errorf("%d samples, want %d", got, f.samples)
			}
			checkStacks(t, stacks, f.stacks...)
		})
	}
}

func TestFixturesWithOneMethod(t *testing.T) {
	t.Run("tables alone read .debug_frame", func(t *testing.T) {
		stacks := fixtureStacks(t, "x86_64/debugframe.data", profile.Options{Unwind: profile.UnwindDWARF})
		checkStacks(t, stacks, chainStacks...)
	})
	t.Run("tables alone ignore frame pointers", func(t *testing.T) {
		stacks := fixtureStacks(t, "x86_64/nocfi.data", profile.Options{Unwind: profile.UnwindDWARF})
		checkRoots(t, stacks, noUnwindInfo)
	})
	t.Run("the plain chain skips the caller of a frameless function", func(t *testing.T) {
		stacks := fixtureStacks(t, "x86_64/bare.data", profile.Options{Unwind: profile.UnwindFP})
		checkStacks(t, stacks, "_start;main;caller", "_start;main;bare;callback")
	})
}

func TestFixtureWithoutInlinedCalls(t *testing.T) {
	stacks := fixtureStacks(t, "demo.data", profile.Options{Symbolize: profile.SymbolizeFunctions})
	checkStacks(t, stacks, "_start;main;serve;parse_request", "_start;main;serve;find_row", "_start;main;serve;write_reply")
}

func TestFixtureFoldedAgreesWithPprof(t *testing.T) {
	for _, f := range fixtures {
		result := convertFixture(t, f.file, profile.Options{})
		var text strings.Builder
		if err := result.WriteFolded(&text); err != nil {
			t.Fatal(err)
		}
		folded, err := calltree.ParseFolded(text.String())
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(fold(stacksOf(t, result)), fold(folded)); diff != "" {
			t.Errorf("%s (-pprof +folded):\n%s", f.file, diff)
		}
	}
}

func convertRecording(t *testing.T, path string, opts profile.Options) *profile.Result {
	t.Helper()
	result, err := profile.Convert(t.Context(), opts, path)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func convertFixture(t *testing.T, file string, opts profile.Options) *profile.Result {
	t.Helper()
	opts.SymFS = filepath.Join("..", "testdata", "root")
	return convertRecording(t, filepath.Join("..", "testdata", file), opts)
}

func fixtureStacks(t *testing.T, file string, opts profile.Options) calltree.Stacks {
	t.Helper()
	return stacksOf(t, convertFixture(t, file, opts))
}

func stacksOf(t *testing.T, result *profile.Result) calltree.Stacks {
	t.Helper()
	p, err := result.Profile()
	if err != nil {
		t.Fatal(err)
	}
	if err := p.CheckValid(); err != nil {
		t.Fatal(err)
	}
	return calltree.FromProfile(p)
}

// fold returns the sample counts by stack, written "root;caller;leaf".
func fold(stacks calltree.Stacks) map[string]int64 {
	counts := map[string]int64{}
	for _, s := range stacks {
		frames := slices.Clone(s.Frames)
		slices.Reverse(frames)
		counts[strings.Join(frames, ";")] += s.Count
	}
	return counts
}

// checkStacks checks that each wanted stack occurs, and that any other was
// taken on the way to one of them.
func checkStacks(t *testing.T, stacks calltree.Stacks, want ...string) {
	t.Helper()
	got := fold(stacks)
	for _, stack := range want {
		if got[stack] == 0 {
			t.Errorf("no sample has the stack %s", stack)
		}
	}
	for _, stack := range slices.Sorted(maps.Keys(got)) {
		if !slices.ContainsFunc(want, func(w string) bool { return strings.HasPrefix(w+";", stack+";") }) {
			t.Errorf("%d samples have the false stack %s", got[stack], stack)
		}
	}
}
