package profile_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// A corpusCase is a recording in the corpus and what its profile must reach.
type corpusCase struct {
	name    string
	source  string // the program's name, if not the case's
	unwind  profile.Unwind
	samples int64
	// In percent of all samples.
	minExact, maxWrong float64
	also               func(t *testing.T, run corpusRun)
}

// corpus holds the cases by archive.
var corpus = map[string][]corpusCase{
	"x86": {
		{name: "gcc", samples: 1798, minExact: 97, maxWrong: 0.5},
		{name: "buildid-mmap", source: "gcc", samples: 1792, minExact: 97, maxWrong: 0.5},
		{name: "perf7", source: "gcc", samples: 960, minExact: 97, maxWrong: 0.5},
		{name: "two-events", source: "gcc", samples: 3520, minExact: 97, maxWrong: 0.5},
		{name: "fp-dwarf", source: "fp", samples: 997, minExact: 97, maxWrong: 0.5},
		{name: "clang-lld", samples: 961, minExact: 97, maxWrong: 0.5},
		{name: "mold-nopie", samples: 1017, minExact: 97, maxWrong: 0.5},
		{name: "static", samples: 980, minExact: 97, maxWrong: 0.5},
		{name: "debugframe", samples: 931, minExact: 97, maxWrong: 0.5},
		{name: "nocfi", samples: 1031, minExact: 97, maxWrong: 0.5},
		{name: "dwarf4-lto", samples: 1000, minExact: 97, maxWrong: 0.5},
		{name: "debuglink", samples: 1024, minExact: 97, maxWrong: 0.5},
		{name: "i386", samples: 959, minExact: 97, maxWrong: 0.5},
		{name: "small-stack", source: "gcc", samples: 867, maxWrong: 0.5, also: checkCutStacks},
		{name: "fp", samples: 1005, minExact: 90, maxWrong: 0.5},
		// The kernel's chain itself skips callers, so it is the measure, not the truth.
		{name: "fp", unwind: profile.UnwindFP, samples: 1005, maxWrong: 100, also: checkRecordedChain},
	},
	"arm64": {
		{name: "arm64-dwarf", samples: 1223, minExact: 98, maxWrong: 0.5},
		{name: "arm64-fp-dwarf", samples: 1223, minExact: 98, maxWrong: 0.5},
		{name: "arm64-fp", samples: 1249, minExact: 98, maxWrong: 0.5},
		{name: "arm64-pac", samples: 1225, minExact: 98, maxWrong: 0.5},
		{name: "arm64-scs", samples: 1224, minExact: 98, maxWrong: 0.5},
		{name: "arm64-nocfi", samples: 1225, minExact: 98, maxWrong: 0.5},
	},
	"riscv64": {
		{name: "riscv64-dwarf", samples: 1214, minExact: 98, maxWrong: 0.5},
		{name: "riscv64-debugframe", samples: 1212, minExact: 98, maxWrong: 0.5},
		{name: "riscv64-nocfi", samples: 1215, minExact: 98, maxWrong: 0.5},
		{name: "riscv64-fp", samples: 1250, minExact: 75, maxWrong: 0.5},
	},
	"arm": {
		{name: "arm-exidx", samples: 1225, minExact: 98, maxWrong: 0.5},
		{name: "arm-debugframe", samples: 1227, minExact: 98, maxWrong: 0.5},
		{name: "arm-apcs", samples: 1227, minExact: 98, maxWrong: 0.5},
		{name: "arm-fp", samples: 1228, minExact: 98, maxWrong: 0.5},
		{name: "arm-bare", samples: 1227, minExact: 98, maxWrong: 0.5},
	},
}

// A corpusRun is one converted case.
type corpusRun struct {
	path   string // of the recording, without its extension
	source string
	stacks calltree.Stacks
	score  calltree.Score
}

func TestCorpus(t *testing.T) {
	for archive, cases := range corpus {
		t.Run(archive, func(t *testing.T) {
			dir := testenv.Corpus(t, archive)
			vdsos, err := filepath.Glob(filepath.Join(dir, "vdso*.so"))
			if err != nil {
				t.Fatal(err)
			}
			opts := profile.Options{SymFS: filepath.Join(dir, "root"), Kallsyms: filepath.Join(dir, "kallsyms"), VDSOs: vdsos}
			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) { c.check(t, dir, opts) })
			}
		})
	}
}

func (c corpusCase) check(t *testing.T, dir string, opts profile.Options) {
	if c.source == "" {
		c.source = c.name
	}
	run := corpusRun{
		path:   filepath.Join(dir, c.name),
		source: readText(t, filepath.Join(opts.SymFS, "opt", "calltree", c.source+".c")),
	}
	opts.Jobs, opts.Unwind = 1, c.unwind
	result := convertRecording(t, run.path+".data", opts)
	run.stacks = stacksOf(t, result)
	if got := run.stacks.Samples(); got != c.samples {
		t.Errorf("%d samples, want %d", got, c.samples)
	}
	run.score = calltree.NewJudge(run.source).Score(run.stacks)
	checkScore(t, run.score, c.minExact, c.maxWrong)
	if c.also != nil {
		c.also(t, run)
	}
	opts.Jobs = 5
	if !bytes.Equal(encoded(t, result), encoded(t, convertRecording(t, run.path+".data", opts))) {
		t.Error("1 job and 5 jobs wrote different bytes")
	}
}

func checkScore(t *testing.T, score calltree.Score, minExact, maxWrong float64) {
	t.Helper()
	t.Log(score)
	if score.Percent(calltree.Exact) < minExact {
		t.Errorf("less than %v%% exact\nshort:\n%vother:\n%v", minExact, score[calltree.Short], score[calltree.Other])
	}
	if score.Percent(calltree.Wrong) > maxWrong {
		t.Errorf("more than %v%% wrong:\n%v", maxWrong, score[calltree.Wrong])
	}
}

// checkRoots checks that there are stacks, and that all end in the given marker.
func checkRoots(t *testing.T, stacks calltree.Stacks, marker string) {
	t.Helper()
	if len(stacks) == 0 {
		t.Errorf("no stack ends in %s", marker)
	}
	if others := stacks.Where(func(s calltree.Stack) bool { return s.Root() != marker }); len(others) > 0 {
		t.Errorf("%d samples do not end in %s:\n%v", others.Samples(), marker, others)
	}
}

// checkCutStacks checks a recording whose stack copies are too small: the walks
// get at least as far as perf's, and say why they got no further.
func checkCutStacks(t *testing.T, run corpusRun) {
	checkRoots(t, run.score[calltree.Short], copyFull)
	depth := func(stacks calltree.Stacks) (frames int64) {
		for _, s := range framesWhere(stacks, calltree.InProgram) {
			frames += s.Count * int64(len(s.Frames))
		}
		return frames
	}
	if ours, perfs := depth(run.stacks), depth(run.perfStacks(t)); ours < perfs {
		t.Errorf("found %d of the program's frames, and perf %d", ours, perfs)
	}
}

// checkRecordedChain checks a frame-pointer recording: the program's frames are
// the ones that perf lists, each with the calls that were inlined into it.
func checkRecordedChain(t *testing.T, run corpusRun) {
	inlined := map[string]bool{}
	for _, m := range regexp.MustCompile(`(?m)^INLINED? word (\w+)`).FindAllStringSubmatch(run.source, -1) {
		inlined[m[1]] = true
	}
	// perf looks up return addresses as they are, so its inlined calls are no guide.
	physical := func(name string) bool { return calltree.InProgram(name) && !inlined[name] }
	if diff := cmp.Diff(fold(framesWhere(run.perfStacks(t), physical)), fold(framesWhere(run.stacks, physical))); diff != "" {
		t.Errorf("chains differ (-perf +ours):\n%s", diff)
	}
	inTree := func(name string) bool { return calltree.InProgram(name) && name[0] == 't' }
	for _, s := range framesWhere(run.stacks, inTree) {
		for i := 1; i < len(s.Frames); i++ {
			callee, caller := s.Frames[i-1], s.Frames[i]
			below, isAncestor := strings.CutPrefix(callee, caller+"_")
			step, _, skips := strings.Cut(below, "_")
			// The chain can skip a whole frame, but never a part of one.
			if !isAncestor || skips && (inlined[callee] || inlined[caller+"_"+step]) {
				t.Fatalf("wrong inlined calls between %s and %s in %q", callee, caller, s.Frames)
			}
		}
	}
}

// framesWhere returns the stacks with only the frames that keep accepts.
func framesWhere(stacks calltree.Stacks, keep func(name string) bool) calltree.Stacks {
	kept := slices.Clone(stacks)
	for i, s := range kept {
		kept[i].Frames = slices.DeleteFunc(slices.Clone(s.Frames), func(name string) bool { return !keep(name) })
	}
	return kept
}

// perfStacks returns perf's own reading of the recording.
func (run corpusRun) perfStacks(t *testing.T) calltree.Stacks {
	t.Helper()
	stacks, err := calltree.ParseFolded(readText(t, run.path+".perf.folded"))
	if err != nil {
		t.Fatal(err)
	}
	return stacks
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func encoded(t *testing.T, result *profile.Result) []byte {
	t.Helper()
	var b bytes.Buffer
	if _, err := result.WriteTo(&b); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}
