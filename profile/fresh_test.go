package profile_test

import (
	"flag"
	"hash/crc32"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

var treeSeed = flag.Uint64("tree-seed", 0, "try other call trees")

func TestFreshPrograms(t *testing.T) {
	for _, build := range []string{
		"gcc -O2 -fPIE -pie -fuse-ld=bfd",
		"gcc -O3 -fno-pie -no-pie -fuse-ld=bfd",
		"gcc -O2 -fPIE -pie -fuse-ld=mold",
		"gcc -O1 -fno-pie -no-pie -fuse-ld=lld",
		"gcc -Os -static",
		"gcc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables",
		"clang -O2 -fPIE -pie -fuse-ld=lld",
		"clang -O3 -fno-pie -no-pie -fuse-ld=mold",
		"clang -O0 -fPIE -pie -fuse-ld=bfd",
	} {
		t.Run(build, func(t *testing.T) {
			tree := newTree(t, false)
			checkScore(t, recordAndScore(t, tree, compile(t, build, tree.Source(), "tree")), 97, 0.5)
		})
	}
}

func TestFreshFramePointersWithoutCFI(t *testing.T) {
	for _, compiler := range []string{"gcc", "clang"} {
		t.Run(compiler, func(t *testing.T) {
			tree := newTree(t, true)
			program := compileWithoutCFI(t, compiler+" -O2 -fno-omit-frame-pointer", tree.Source(), "tree")
			checkScore(t, recordAndScore(t, tree, program), 97, 0.5)
		})
	}
}

func TestFreshSharedLibrary(t *testing.T) {
	tree := newTree(t, false)
	library := compile(t, "gcc -O2 -fPIC -shared", tree.Tree, "libtree.so")
	checkScore(t, recordAndScore(t, tree, compile(t, "gcc -O2", tree.Main, "main", library)), 97, 0.5)
}

func TestFreshDlopen(t *testing.T) {
	tree := newTree(t, false)
	library := compile(t, "clang -O2 -fPIC -shared -fuse-ld=lld", tree.Tree, "libtree.so")
	program := compile(t, "gcc -O2", tree.Main, "main", `-DLIBRARY="`+library+`"`, "-ldl")
	checkScore(t, recordAndScore(t, tree, program), 97, 0.5)
}

// The main program keeps frame pointers, so there is a chain to be misled by.
func TestFreshLibraryWithNeitherTablesNorFramePointers(t *testing.T) {
	tree := newTree(t, true)
	library := compileWithoutCFI(t, "gcc -O2 -fPIC -shared -fomit-frame-pointer", tree.Tree, "libtree.so")
	score := recordAndScore(t, tree, compile(t, "gcc -O2 -fno-omit-frame-pointer", tree.Main, "main", library))
	checkScore(t, score, 97, 0.5)
}

func TestFreshRebuiltBinaryIsNotUsed(t *testing.T) {
	tree := newTree(t, true)
	program := compile(t, "gcc -O2 -Wl,--build-id", tree.Source(), "tree")
	recording := recordTree(t, program)
	testenv.Compile(t, "gcc", tree.Source(), program, "-O1", "-g", "-pthread", "-Wl,--build-id")

	stacks := stacksOf(t, convertRecording(t, recording, profile.Options{}))
	if named := stacks.Where(func(s calltree.Stack) bool { return slices.ContainsFunc(s.Frames, calltree.InProgram) }); len(named) > 0 {
		t.Errorf("names came from the new binary:\n%v", named)
	}
	marked := stacks.Where(func(s calltree.Stack) bool { return s.Root() == binaryMissing })
	if got, all := marked.Samples(), testenv.Samples(t, recording); got*100 < all*97 {
		t.Errorf("%d of %d samples end in %s:\n%v", got, all, binaryMissing, stacks)
	}
}

// newTree returns a program that no other test has.
func newTree(t *testing.T, plain bool) calltree.Program {
	t.Helper()
	if runtime.GOARCH != "amd64" || testing.Short() {
		t.Skip("builds and records an x86-64 program")
	}
	seed := *treeSeed + uint64(crc32.ChecksumIEEE([]byte(t.Name())))
	return calltree.Generate(calltree.Options{Seed: seed, Functions: 150, Depth: 14, Plain: plain})
}

// compile builds source with debug info. build is a compiler and its flags.
func compile(t *testing.T, build, source, name string, more ...string) string {
	t.Helper()
	words := strings.Fields(build)
	flags := slices.Concat(words[1:], []string{"-g", "-pthread"}, more)
	return testenv.Compile(t, words[0], source, testenv.Temp(t, name), flags...)
}

func compileWithoutCFI(t *testing.T, build, source, name string) string {
	t.Helper()
	path := compile(t, build, source, name, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
	testenv.Run(t, "objcopy", "--remove-section", ".debug_frame", path)
	return path
}

// recordTree takes about 3,000 samples, enough that chance does not decide a
// threshold of half a percent.
func recordTree(t *testing.T, program string) string {
	t.Helper()
	return testenv.Record(t, []string{"-F", "3000", "--call-graph", "dwarf"}, program, "0.5")
}

func recordAndScore(t *testing.T, tree calltree.Program, program string) calltree.Score {
	t.Helper()
	recording := recordTree(t, program)
	stacks := stacksOf(t, convertRecording(t, recording, profile.Options{}))
	if got, want := stacks.Samples(), testenv.Samples(t, recording); got != want {
		t.Errorf("%d samples, want %d", got, want)
	}
	// Inside sigreturn the kernel is replacing the registers, so no walk can be right.
	return calltree.NewJudge(tree.Source()).Score(stacks.Where(func(s calltree.Stack) bool {
		return !slices.ContainsFunc(s.Frames, func(name string) bool { return strings.HasSuffix(name, "sys_rt_sigreturn") })
	}))
}
