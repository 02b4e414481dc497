package profile_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

const guessedByScan = "[guessed: scan]"

func TestScanDoesNotMarkWhatIsProved(t *testing.T) {
	for _, arch := range []string{"x86_64", "i386"} {
		checkStacks(t, fixtureStacks(t, arch+"/bare.data", profile.Options{Scan: true}), bareStacks...)
	}
}

func TestPlainChainFindsTheARMLayout(t *testing.T) {
	for _, file := range []string{"arm/gccfp.data", "arm/nocfi.data"} {
		stacks := fold(fixtureStacks(t, file, profile.Options{Unwind: profile.UnwindFP}))
		if stacks["_start;main;saves;grows"] == 0 {
			t.Errorf("%s: the chain was not followed: %v", file, stacks)
		}
	}
}

// On riscv64, GCC's leaves save the frame pointer where others save the return address.
func TestPlainChainLeavesAShortLeaf(t *testing.T) {
	stacks := fold(fixtureStacks(t, "riscv64/nocfi.data", profile.Options{Unwind: profile.UnwindFP}))
	if stacks["_start;main;saves;grows;inlined;leaf"] == 0 {
		t.Errorf("the chain was not followed: %v", stacks)
	}
}

// Stripping takes away ARM's .debug_frame, the functions' bounds, and the symbols that tell ARM from Thumb.
func TestStrippedARMHasTheSameDepths(t *testing.T) {
	for _, name := range []string{"debugframe", "nocfi", "exidx", "gccfp"} {
		t.Run(name, func(t *testing.T) {
			root, home := t.TempDir(), filepath.Join("mnt", "fixtures", "arm")
			if err := os.MkdirAll(filepath.Join(root, home), 0o755); err != nil {
				t.Fatal(err)
			}
			testenv.Run(t, "arm-linux-gnueabihf-strip", "-o", filepath.Join(root, home, name),
				filepath.Join("..", "testdata", "root", home, name))
			depths := func(stacks calltree.Stacks) map[int]int64 {
				counts := map[int]int64{}
				for _, s := range stacks {
					if strings.HasPrefix(s.Root(), "[") {
						t.Errorf("%q is incomplete", s.Frames)
					}
					counts[len(s.Frames)] += s.Count
				}
				return counts
			}
			opts := profile.Options{Symbolize: profile.SymbolizeFunctions, SymFS: root}
			got := stacksOf(t, convertRecording(t, filepath.Join("..", "testdata", "arm", name+".data"), opts))
			if diff := cmp.Diff(depths(fixtureStacks(t, "arm/"+name+".data", opts)), depths(got)); diff != "" {
				t.Errorf("samples by depth (-whole +stripped):\n%s", diff)
			}
		})
	}
}

// Only a search of the stack gets past a library that is gone.
func TestFreshScanPastMissingLibrary(t *testing.T) {
	tree := newTree(t, true)
	library := compile(t, "gcc -O2 -fPIC -shared", tree.Tree, "libtree.so")
	recording := recordTree(t, compile(t, "gcc -O2", tree.Main, "main", library))
	if err := os.Remove(library); err != nil {
		t.Fatal(err)
	}
	stacks := stacksOf(t, convertRecording(t, recording, profile.Options{Scan: true}))
	found := stacks.Where(func(s calltree.Stack) bool {
		own := framesWhere(calltree.Stacks{s}, calltree.InProgram)[0].Frames
		return s.Root() == guessedByScan && (slices.Equal(own, []string{"run", "main"}) || slices.Equal(own, []string{"run", "worker"}))
	})
	if 100*found.Samples() < 90*stacks.Samples() {
		t.Errorf("the scan completed %d of %d samples:\n%v", found.Samples(), stacks.Samples(), stacks)
	}
	if gaps := found.Where(func(s calltree.Stack) bool { return slices.Contains(s.Frames, "[missing caller]") }); 2*gaps.Samples() < found.Samples() {
		t.Errorf("only %d of %d samples show that frames were passed over", gaps.Samples(), found.Samples())
	}
}
