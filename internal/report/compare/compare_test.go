package compare_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/perfunwind/perfunwind/internal/report/compare"
	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// run compares a recording, checks what holds of any comparison, and returns the report that its JSON gives.
func run(t *testing.T, path string, opts profile.Options) (report compare.Report, text string) {
	t.Helper()
	findings, result, err := profile.Compare(t.Context(), opts, path)
	if err != nil {
		t.Fatal(err)
	}
	var encoded, page bytes.Buffer
	if err := findings.WriteJSON(&encoded); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(encoded.Bytes(), &report); err != nil {
		t.Fatal(err)
	}
	c := report.Classes
	if sum := c.Same + c.FPSkipped + c.FPShort + c.FPDiverged + c.DWARFShort + c.Unknown; sum != report.Samples {
		t.Errorf("the classes add up to %d of %d samples", sum, report.Samples)
	}
	if err := findings.WriteText(&page); err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(page.String(), "\n") {
		if utf8.RuneCountInString(line) > 100 {
			t.Errorf("wider than 100 columns: %s", line)
		}
	}

	p, err := result.Profile()
	if err != nil {
		t.Fatal(err)
	}
	var totals [3]int64
	for _, s := range p.Sample {
		for i := range totals {
			totals[i] += s.Value[i]
		}
	}
	if want := [3]int64{report.Samples, report.Samples, 0}; totals != want {
		t.Errorf("the columns fp, dwarf and diff add up to %v, want %v", totals, want)
	}
	return report, page.String()
}

func convert(t *testing.T, path string, opts profile.Options) calltree.Stacks {
	t.Helper()
	result, err := profile.Convert(t.Context(), opts, path)
	if err != nil {
		t.Fatal(err)
	}
	p, err := result.Profile()
	if err != nil {
		t.Fatal(err)
	}
	return calltree.FromProfile(p)
}

// near allows for the few samples in start-up, prologues and epilogues.
func near(t *testing.T, what string, got, want, all int64) {
	t.Helper()
	if slack := 3 + all/50; got < want-slack || got > want+slack {
		t.Errorf("%s: %d of %d samples, want about %d", what, got, all, want)
	}
}

func recordWithLibrary(t *testing.T, libraryFlags ...string) (recording, library string) {
	dir := t.TempDir()
	library, program := filepath.Join(dir, "libwork.so"), filepath.Join(dir, "app")
	testenv.Run(t, "gcc", append(libraryFlags, "-O2", "-fPIC", "-shared", "testdata/lib.c", "-o", library)...)
	testenv.Run(t, "gcc", "-O2", "-fno-omit-frame-pointer", "testdata/app.c", library, "-o", program)
	return testenv.Record(t, []string{"-F", "2000", "--all-user", "--call-graph", "dwarf"}, program, "15000000"), library
}

func TestLibraryWithoutFramePointersIsBlamed(t *testing.T) {
	path, library := recordWithLibrary(t, "-fomit-frame-pointer")
	report, text := run(t, path, profile.Options{})
	stacks := convert(t, path, profile.Options{})
	in := func(name string) int64 {
		n := stacks.Where(func(s calltree.Stack) bool { return slices.Contains(s.Frames, name) }).Samples()
		if n < report.Samples/20 {
			t.Fatalf("%s has only %d of %d samples", name, n, report.Samples)
		}
		return n
	}
	near(t, "same", report.Classes.Same, in("own"), report.Samples)
	near(t, "skipped", report.Classes.FPSkipped, in("keeps"), report.Samples)
	near(t, "short", report.Classes.FPShort, in("clears"), report.Samples)
	near(t, "astray", report.Classes.FPDiverged, in("strays"), report.Samples)

	first := report.Binaries[0]
	if first.Path != library {
		t.Fatalf("blamed first: %s, want %s", first.Path, library)
	}
	near(t, "built without", first.Causes["built without frame pointers"], in("keeps")+in("clears")+in("strays"), report.Samples)
	if i := slices.IndexFunc(report.Changes, func(c compare.Change) bool { return c.Function == "work" }); i < 0 {
		t.Error("work is not among the changes")
	} else {
		near(t, "work by frame pointers", report.Changes[i].FP, in("own"), report.Samples)
	}
	if !strings.Contains(text, "Rebuild libwork.so") || !strings.Contains(text, "-fno-omit-frame-pointer") {
		t.Errorf("no advice to rebuild the library:\n%s", text)
	}
}

func TestBlameGoesAfterARebuild(t *testing.T) {
	path, _ := recordWithLibrary(t, "-fno-omit-frame-pointer", "-DFRAMES")
	report, text := run(t, path, profile.Options{})
	near(t, "same", report.Classes.Same, report.Samples, report.Samples)
	if strings.Contains(text, "Rebuild libwork.so") {
		t.Errorf("the library is still blamed:\n%s", text)
	}
}

func TestNoStackCopies(t *testing.T) {
	_, _, err := profile.Compare(t.Context(), profile.Options{}, "../../../testdata/x86_64/fp.data")
	if err == nil || !strings.Contains(err.Error(), "perf record --call-graph dwarf") {
		t.Errorf("got %v, want the perf record line to use", err)
	}
}

func TestNoTablesIsDWARFsFault(t *testing.T) {
	report, _ := run(t, "../../../testdata/x86_64/nocfi.data", profile.Options{SymFS: "../../../testdata/root"})
	if c := report.Classes; c.DWARFShort < report.Samples/2 || c.FPShort+c.FPDiverged > 0 {
		t.Errorf("%+v; want most in dwarf_short, and no broken chain", c)
	}
}

// The known call tree says how many chains are right, with no help from DWARF.
func TestClassesAgainstKnownTrees(t *testing.T) {
	for archive, cases := range map[string]map[string]string{
		"x86":   {"fp-dwarf": "fp", "gcc": "gcc", "small-stack": "gcc"},
		"arm64": {"arm64-fp-dwarf": "arm64-fp-dwarf", "arm64-pac": "arm64-pac"},
		"arm":   {"arm-apcs": "arm-apcs", "arm-fp": "arm-fp"},
	} {
		t.Run(archive, func(t *testing.T) {
			dir := testenv.Corpus(t, archive)
			for name, source := range cases {
				path := filepath.Join(dir, name+".data")
				opts := profile.Options{SymFS: filepath.Join(dir, "root"), VDSOs: []string{filepath.Join(dir, "vdso.so")}}
				report, _ := run(t, path, opts)
				text, err := os.ReadFile(filepath.Join(opts.SymFS, "opt", "calltree", source+".c"))
				if err != nil {
					t.Fatal(err)
				}
				opts.Unwind = profile.UnwindFP
				score := calltree.NewJudge(string(text)).Score(convert(t, path, opts))
				t.Logf("%s: %+v; chains: %v", name, report.Classes, score)
				right := report.Classes.Same
				if name != "small-stack" {
					right += report.Classes.DWARFShort // where there are no tables
				}
				// The tree cannot show a frame of libc that was skipped, so of stacks through that it gives only a bound.
				exact := score[calltree.Exact]
				certain := exact.Where(func(s calltree.Stack) bool {
					return calltree.InProgram(s.Frames[0]) && !slices.Contains(s.Frames, "on_signal") && !slices.Contains(s.Frames, "on_compare")
				})
				if right < certain.Samples() || right > exact.Samples()+3 {
					t.Errorf("%s: %d chains are right, want %d to %d", name, right, certain.Samples(), exact.Samples())
				}
			}
		})
	}
}
