package stitch_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/stitch"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

var given = flag.String("recording", "", "measure stitching on this `file`, made with --call-graph dwarf,65528")

// A score counts the samples that were whole in the recording and cut by the smaller copy.
type score struct{ cut, restored, wrong int }

func (s score) String() string {
	return fmt.Sprintf("%d cut, %.1f%% restored, %.2f%% of those wrong",
		s.cut, 100*float64(s.restored)/float64(max(s.cut, 1)), 100*float64(s.wrong)/float64(max(s.restored, 1)))
}

// measure walks each sample with its whole copy, which is the truth, and again
// with the copy cut to size. A stitched stack is right if every address up to the root is.
func measure(t *testing.T, path string, size int) (result score) {
	everything, err := filter.New(filter.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	s := session.New(t.Context(), session.Config{Filter: everything, Jobs: 1})
	defer s.Close()
	r, err := s.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()

	var table stacks.Table
	stitcher, truths, w := stitch.New(s.Sites), map[*stacks.Stack][][]uint32{}, r.NewWalker()
	w.Track = true
	toRoot := func(sites []uint32) []uint32 {
		if i := slices.IndexFunc(sites, func(id uint32) bool { return s.Sites.Traits(id).Root }); i >= 0 {
			return sites[:i+1]
		}
		return sites
	}
	walkBoth := func(items []replay.Item, _ *struct{}) {
		for i := range items {
			if w.Load(&items[i].Input); !w.HasCopy() {
				continue
			}
			whole := w.Unwind(walk.Auto)
			truth := slices.Clone(w.Frames)
			if stack := &w.Stack; len(stack.Data) >= size {
				stack.Data, stack.Full = stack.Data[:size], true
			}
			key := stacks.Key{Thread: items[i].Thread.ID, End: w.Unwind(walk.Auto).End}
			var sps []uint64
			for _, step := range w.Steps {
				sps = append(sps, step.Core.SP)
			}
			nodes := stitcher.Nodes(nil, key.Thread, w.Frames, sps)
			if stack := table.Add(key, nodes, stacks.Hash(nodes)); whole.End == frame.Root && key.End != frame.Root {
				truths[stack] = append(truths[stack], toRoot(truth))
			}
		}
	}
	newWorker := func() func([]replay.Item, *struct{}) { return walkBoth }
	if err := replay.Run(t.Context(), &r.Source, 1, newWorker, func([]replay.Item, *struct{}) {}); err != nil {
		t.Fatal(err)
	}

	stitcher.Complete(&table, func(i int, key stacks.Key, sites []uint32) {
		for _, truth := range truths[table.At(i)] {
			if result.cut++; key.Guess != 0 {
				if result.restored++; !slices.Equal(toRoot(sites), truth) {
					result.wrong++
				}
			}
		}
	})
	return result
}

func record(t *testing.T, command ...string) string {
	return testenv.Record(t, []string{"-F", "1000", "-m", "32M", "--all-user", "--call-graph", "dwarf,65528"}, command...)
}

// In a call tree a function has one caller, so nothing may be wrong.
func TestCallTree(t *testing.T) {
	source := calltree.Generate(calltree.Options{Seed: 7, Functions: 60, Depth: 14, Plain: true}).Source()
	program := testenv.Compile(t, "gcc", source, testenv.Temp(t, "tree"), "-O2", "-pthread")
	s := measure(t, record(t, program, "0.6"), 512)
	if t.Log(s); s.cut < 100 || s.restored < s.cut/2 || s.wrong > 0 {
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
			path, total := record(t, command...), score{}
			for _, size := range []int{2 << 10, 8 << 10} {
				s := measure(t, path, size)
				t.Logf("cut to %d bytes: %v", size, s)
				total = score{total.cut + s.cut, total.restored + s.restored, total.wrong + s.wrong}
			}
			if total.restored < total.cut/10 || total.restored == 0 || total.wrong > 5+total.restored/20 {
				t.Errorf("%v; want over 10%% restored and under 5%% of those wrong", total)
			}
		})
	}
}

func TestGivenRecording(t *testing.T) {
	if *given == "" {
		t.Skip("no -recording given")
	}
	for _, size := range []int{2 << 10, 8 << 10} {
		s := measure(t, *given, size)
		if t.Logf("cut to %d bytes: %v", size, s); s.wrong > s.restored/50 {
			t.Error("more than 2% are wrong")
		}
	}
}
