package jit

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// run runs a runtime on a source file in dir, and returns its map.
func run(t *testing.T, dir, file, source, runtime string, flags ...string) *Map {
	t.Helper()
	testenv.Need(t, runtime)
	if err := os.WriteFile(filepath.Join(dir, file), []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), runtime, append(flags, file)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	path := "/tmp/perf-" + strconv.Itoa(cmd.Process.Pid) + ".map"
	defer os.Remove(path)
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	m := ParseMap(data)
	if err := m.Err(); err != nil {
		t.Fatal(err)
	}
	return m
}

const script = `
function leaf(a, x) {
  a[0] = x + 1;
  a[1] = x * 3;
  return a[2];
}
const a = new Int32Array(3);
%PrepareFunctionForOptimization(leaf);
for (let i = 0; i < 10; i++) leaf(a, i);
%OptimizeFunctionOnNextCall(leaf);
leaf(a, 1);
`

func TestNode(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := run(t, dir, "a.js", script, "node", "--allow-natives-syntax", "--perf-basic-prof", "--perf-prof")
	paths, _ := filepath.Glob(filepath.Join(dir, "jit-*.dump"))
	if len(paths) != 1 {
		t.Fatalf("dumps: %q", paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	d := parse(t, data)
	source := filepath.Join(dir, "a.js")
	i := slices.IndexFunc(d.codes, func(c Code) bool { return strings.Contains(c.Name(), ":*leaf ") })
	if i < 0 {
		t.Fatal("leaf was not optimized")
	}
	c := d.Code(i)
	if found, _ := d.Find(c.Start+c.Size-1, d.last); found != c || uint64(len(c.Bytes)) != c.Size {
		t.Errorf("found %+v, want %+v", found, c)
	}
	if name, start, _ := m.Find(c.Start + 1); start != c.Start || !strings.HasPrefix(Name(name), "leaf "+source+":2") {
		t.Errorf("the map has %q at %#x, the dump %q at %#x", name, start, c.Name(), c.Start)
	}

	// With the bias left in, the first 64 bytes would have no line.
	seen := map[int]bool{}
	for offset := range c.Size {
		file, line := c.Line(c.Start + offset)
		if file != source || offset == 0 && line != 2 {
			t.Fatalf("offset %d is at %s:%d", offset, file, line)
		}
		seen[line] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, []int{2, 3, 4, 5}) {
		t.Errorf("leaf has lines %v, want 2 to 5", got)
	}
}

func TestJava(t *testing.T) {
	const source = `class Fib {
		static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
		public static void main(String[] args) { fib(25); }
	}`
	m := run(t, t.TempDir(), "Fib.java", source, "java", "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
	for _, s := range m.index.spans {
		if name, start, _ := m.Find(s.end - 1); Name(name) == "int Fib.fib(int)" && start == s.start {
			return
		}
	}
	t.Errorf("no fib among %d entries", len(m.index.spans))
}
