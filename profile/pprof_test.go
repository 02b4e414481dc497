package profile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

const demoRecording, demoRoot = "../testdata/demo.data", "../testdata/root"

func saveIn(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func pprofFile(t *testing.T, recording string, opts profile.Options) string {
	t.Helper()
	return saveIn(t, t.TempDir(), "cpu.pb.gz", encoded(t, convertRecording(t, recording, opts)))
}

func parsedProfile(t *testing.T, opts profile.Options, recordings ...string) *pprof.Profile {
	t.Helper()
	result, err := profile.Convert(t.Context(), opts, recordings...)
	if err != nil {
		t.Fatal(err)
	}
	p, err := result.Profile()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func columnsOf(p *pprof.Profile) string {
	var columns []string
	for _, c := range p.SampleType {
		columns = append(columns, c.Type+"/"+c.Unit)
	}
	return strings.Join(columns, " ")
}

// goPprof returns the path of "go tool pprof".
func goPprof(t *testing.T) string {
	t.Helper()
	return strings.TrimSpace(testenv.Run(t, "go", "tool", "-n", "pprof"))
}

// googlePprof builds the pprof that reads binaries through binutils, and finds addresses in them its own way.
func googlePprof(t *testing.T) string {
	t.Helper()
	testenv.Need(t, "objdump", "nm", "llvm-symbolizer")
	source := saveIn(t, t.TempDir(), "main.go", []byte(`package main
import ("log"; "github.com/google/pprof/driver")
func main() { if err := driver.PProf(&driver.Options{}); err != nil { log.Fatal(err) } }`))
	tool := testenv.Temp(t, "pprof")
	testenv.Run(t, "go", "build", "-ldflags=-s", "-o", tool, source)
	return tool
}

func wantPrinted(t *testing.T, tool string, args []string, patterns ...string) {
	t.Helper()
	out := testenv.Run(t, tool, args...)
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			t.Errorf("%s %v: no %q in\n%s", tool, args, pattern, out)
		}
	}
}

// The loop of grind is two instructions, so every sample has one of two right places.
const (
	grindSource = `
void grind(long n) {
	__asm__ volatile(".fill 40, 1, 0x90");
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(n)); // the hot line
	__asm__ volatile(".fill 40, 1, 0x90");
}
`
	grindMain = `
void grind(long);
int main(void) {
	grind(200000000);
	return 0;
}
`
)

func recordUserCode(t *testing.T, program string) string {
	t.Helper()
	return testenv.Record(t, []string{"--no-bpf-event", "--all-user", "-F", "999", "--call-graph", "dwarf,2048"}, program)
}

func needAMD64(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("builds an x86-64 program")
	}
}

func TestPprofFindsTheInstructions(t *testing.T) {
	needAMD64(t)
	tools := []string{goPprof(t), googlePprof(t)}
	for _, build := range []string{
		"-fPIE -pie -fuse-ld=bfd", "-fno-pie -no-pie -fuse-ld=bfd",
		"-fPIE -pie -fuse-ld=lld", "-fno-pie -no-pie -fuse-ld=lld", "-fPIE -pie -fuse-ld=lld -Wl,-z,max-page-size=65536",
		"-fPIE -pie -fuse-ld=mold", "-fno-pie -no-pie -fuse-ld=mold",
		"-fPIC -shared -fuse-ld=bfd", "-fPIC -shared -fuse-ld=lld", "-fPIC -shared -fuse-ld=mold",
	} {
		t.Run(build, func(t *testing.T) {
			var binaries []string // the program first
			compiler := "gcc -O1 -fno-inline -Wl,--build-id " + build
			if strings.Contains(build, "-shared") {
				library := compile(t, compiler, grindSource, "libgrind.so")
				binaries = []string{compile(t, "gcc -O1", grindMain, "app", library), library}
			} else {
				binaries = []string{compile(t, compiler, grindSource+grindMain, "app")}
			}
			recording := recordUserCode(t, binaries[0])
			named := pprofFile(t, recording, profile.Options{})
			bare := pprofFile(t, recording, profile.Options{Symbolize: profile.SymbolizeNone})
			const hotLine = `^ +\S+s +\S+s +4:.*the hot line`
			for _, tool := range tools {
				wantPrinted(t, tool, []string{"-list", "grind", bare}, hotLine)
				listing := testenv.Run(t, tool, "-disasm", "grind", named)
				hot := regexp.MustCompile(`(?m)^ +\S+s +\S+s +[0-9a-f]+: +(\w+)`).FindAllStringSubmatch(listing, -1)
				if len(hot) == 0 || slices.ContainsFunc(hot, func(m []string) bool {
					return !slices.Contains([]string{"dec", "decq", "jne"}, strings.ToLower(m[1]))
				}) {
					t.Errorf("%s: the samples are not on the loop:\n%s", tool, listing)
				}
			}
			for _, binary := range binaries {
				if err := os.Remove(binary); err != nil {
					t.Fatal(err)
				}
			}
			for _, tool := range tools {
				wantPrinted(t, tool, []string{"-top", named}, `^File: app$`, `cum%\n.* grind$`, ` main$`)
				wantPrinted(t, tool, []string{"-list", "grind", named}, hotLine)
			}
		})
	}
}

func TestPprofShowsTags(t *testing.T) {
	file := pprofFile(t, demoRecording, profile.Options{SymFS: demoRoot})
	wantPrinted(t, goPprof(t), []string{"-tags", file}, `comm:.*\n.*100%\): demo$`, `pid:.*\n.*100%\): \d+$`, `tid:.*\n.*100%\): \d+$`)
}

func TestPprofServesItsPages(t *testing.T) {
	testenv.Need(t, "dot")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = free.Close()
	server := exec.CommandContext(t.Context(), goPprof(t), "-no_browser", "-http", free.Addr().String(),
		pprofFile(t, demoRecording, profile.Options{SymFS: demoRoot}))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for _, page := range []string{"", "top", "flamegraph", "peek?f=find_row", "source?f=find_row", "disasm?f=find_row"} {
		url := fmt.Sprintf("http://%s/ui/%s", free.Addr(), page)
		response, err := http.Get(url)
		for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); response, err = http.Get(url) {
			time.Sleep(20 * time.Millisecond)
		}
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK || !bytes.Contains(body, []byte("find_row")) {
			t.Errorf("%s: %s\n%.300s", url, response.Status, body)
		}
	}
}

func TestProfileShape(t *testing.T) {
	needAMD64(t)
	program := compile(t, "gcc -O1 -fno-inline -Wl,--build-id=0x0123456789abcdef", grindSource+grindMain, "app")
	before := time.Now()
	recording := recordUserCode(t, program)
	p := parsedProfile(t, profile.Options{}, recording)
	times := strings.Fields(testenv.Run(t, "perf", "script", "-i", recording, "-G", "--ns", "-F", "time"))
	var samples, weight int64
	for _, s := range p.Sample {
		samples, weight = samples+s.Value[0], weight+s.Value[1]
		if len(s.Label["comm"]) != 1 || len(s.NumLabel["pid"]) != 1 || !slices.Equal(s.NumLabel["tid"], s.NumLabel["pid"]) {
			t.Errorf("labels %v and %v", s.Label, s.NumLabel)
		}
	}
	grind := p.Function[slices.IndexFunc(p.Function, func(f *pprof.Function) bool { return f.Name == "grind" })]
	for what, c := range map[string]struct{ got, want any }{
		"columns":       {columnsOf(p), "samples/count cpu/nanoseconds"},
		"default":       {p.DefaultSampleType, "cpu"},
		"period":        {fmt.Sprint(p.Period, p.PeriodType.Type+"/"+p.PeriodType.Unit), "1001001cpu/nanoseconds"},
		"samples":       {samples, int64(len(times))},
		"weight":        {weight, samples * 1001001},
		"duration":      {time.Duration(p.DurationNanos), timeOfLine(t, times[len(times)-1]) - timeOfLine(t, times[0])},
		"time is now":   {p.TimeNanos > before.Add(-time.Second).UnixNano() && p.TimeNanos < time.Now().UnixNano(), true},
		"comment":       {strings.HasSuffix(strings.Join(p.Comments, "\n"), "--call-graph dwarf,2048 -- "+program), true},
		"first mapping": {p.Mapping[0].File + " " + p.Mapping[0].BuildID, program + " 0123456789abcdef"},
		"function":      {fmt.Sprint(grind.SystemName, grind.StartLine, grind.Filename), fmt.Sprint("grind", 2, program+".c")},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %v, want %v", what, c.got, c.want)
		}
	}

	// An event with no samples gets no column.
	p = parsedProfile(t, profile.Options{}, testenv.Record(t, []string{"--no-bpf-event", "-e", "alignment-faults,page-faults/period=2/", "-g"}, program))
	if got, want := columnsOf(p), "cpu-clock_samples/count cpu-clock/nanoseconds page-faults_samples/count page-faults/count"; got != want {
		t.Errorf("columns %s, want %s", got, want)
	}
}

func TestRecordingsMerge(t *testing.T) {
	needAMD64(t)
	program := compile(t, "gcc -O1 -fno-inline -Wl,--build-id", grindSource+grindMain, "app")
	first := recordUserCode(t, program)
	// The same build under another inode, and on another host, is still one mapping.
	testenv.Run(t, "sh", "-c", `mv "$0" "$0.old" && cp "$0.old" "$0"`, program)
	second := recordUserCode(t, program)
	host, _ := os.Hostname()
	data, _ := os.ReadFile(second)
	at := bytes.Index(data, append([]byte{64, 0, 0, 0}, host+"\x00"...)) // a string of the header starts with its padded size
	data[at+4] ^= 1
	second = saveIn(t, t.TempDir(), "perf.data", data)
	a, b := parsedProfile(t, profile.Options{}, first), parsedProfile(t, profile.Options{}, second)
	both := parsedProfile(t, profile.Options{}, first, second)
	if got, want := timeIn(t, both, "cpu", "grind"), timeIn(t, a, "cpu", "grind")+timeIn(t, b, "cpu", "grind"); got != want {
		t.Errorf("grind costs %v, want %v", got, want)
	}
	if both.TimeNanos != a.TimeNanos || both.DurationNanos != a.DurationNanos+b.DurationNanos || len(both.Comments) != 2 {
		t.Errorf("time %d, duration %d, comments %q", both.TimeNanos, both.DurationNanos, both.Comments)
	}
	if got := slices.DeleteFunc(both.Mapping, func(m *pprof.Mapping) bool { return m.File != program }); len(got) != 1 {
		t.Errorf("the program has %d mappings", len(got))
	}
}

func TestOutputDoesNotDependOnJobs(t *testing.T) {
	tree := newTree(t, false)
	program := compile(t, "gcc -O1", tree.Source(), "tree")
	recording := testenv.Record(t, []string{"--no-bpf-event", "-F", "10000", "-e", "context-switches/period=1/", "--switch-events", "--call-graph", "dwarf,2048"},
		"sh", "-c", `"$0" 0.5 & "$0" 0.5; wait`, program)
	var want [3]string
	for _, jobs := range []int{1, 2, 7} {
		result := convertRecording(t, recording, profile.Options{Jobs: jobs, Stitch: true})
		var folded, html strings.Builder
		if err := errors.Join(result.WriteFolded(&folded), result.WriteHTML(&html)); err != nil {
			t.Fatal(err)
		}
		got := [...]string{string(encoded(t, result)), folded.String(), html.String()}
		if jobs == 1 {
			want = got
		}
		for i, format := range []string{"pprof", "folded", "html"} {
			if got[i] != want[i] {
				t.Errorf("%s differs between 1 job and %d", format, jobs)
			}
		}
	}
}

// cumulative reads the cum column of pprof -top, in samples.
func cumulative(t *testing.T, args ...string) map[string]int64 {
	t.Helper()
	top := testenv.Run(t, goPprof(t), append([]string{"-top", "-sample_index=samples", "-nodefraction=0"}, args...)...)
	counts := map[string]int64{}
	for _, m := range regexp.MustCompile(`(?m)^ *\S+ +\S+% +\S+% +(-?\d+) +\S+%  (.*?)( \((partial-)?inline\))?$`).FindAllStringSubmatch(top, -1) {
		counts[m[2]], _ = strconv.ParseInt(m[1], 10, 64)
	}
	return counts
}

// checkDiff checks that the functions are in both profiles, and that -diff_base subtracts one from the other.
func checkDiff(t *testing.T, before, after string, functions ...string) {
	t.Helper()
	was, is, diff := cumulative(t, before), cumulative(t, after), cumulative(t, "-diff_base", before, after)
	for _, f := range functions {
		if was[f] == 0 || is[f] == 0 || diff[f] != is[f]-was[f] {
			t.Errorf("%s: %d before, %d after, and a difference of %d\nbefore: %v\nafter: %v", f, was[f], is[f], diff[f], was, is)
		}
	}
}

func TestDiffAcrossARebuild(t *testing.T) {
	for _, c := range []struct {
		file, source string
		builds       [2]string // each is followed by -o PROGRAM SOURCE
		functions    []string
	}{
		{"app.cc", `
namespace app {
template <class T> struct Box {
	__attribute__((noinline)) T sum(T n) { volatile T s = 0; for (T i = 0; i < n; i++) s = s + i; return s; }
};
__attribute__((noinline)) static long scale(const long *n, int by) { volatile long s = 1; for (long i = 0; i < *n; i++) s = s * by; return s; }
}
int main(int argc, char **) { long n = argc * 50000000L; return (app::Box<long>().sum(n) + app::scale(&n, 3)) == 1; }`,
			[2]string{"g++ -g -O1", "g++ -g -O3"}, []string{"main", "app::Box::sum", "app::scale"}},
		{"app.rs", `
use std::hint::black_box;
trait Work { fn run(&self) -> u64; }
struct Sum(u64);
impl Work for Sum { #[inline(never)] fn run(&self) -> u64 { (0..self.0).fold(0, |s, i| black_box(s ^ i)) } }
#[inline(never)] fn scale<T: Into<u64>>(n: T) -> u64 { (0..n.into()).fold(1, |s: u64, _| black_box(s.wrapping_mul(3))) }
fn main() { black_box(Sum(black_box(100000000)).run() ^ scale(black_box(100000000u32))); }`,
			[2]string{"rustc -g -O -Cmetadata=a", "rustc -g -O -Cmetadata=b -Ccodegen-units=4"},
			[]string{"app::main", "app::scale", "<app::Sum as app::Work>::run"}},
		{"app.go", `package main
type box struct{ s int }
//go:noinline
func (b *box) sum(n int) { for i := range n { b.s += i * b.s } }
func scale(n int) (s int) { for range n { s = s*3 + 1 }; return s }
func main() { b := new(box); b.sum(100000000); b.s += scale(100000000) }`,
			[2]string{"go build", "go build -gcflags=-l"}, []string{"main.main", "main.(*box).sum", "main.scale"}},
	} {
		t.Run(c.file, func(t *testing.T) {
			var profiles []string
			for i, build := range c.builds {
				// The second build is in another folder, and its lines have moved.
				source := saveIn(t, t.TempDir(), c.file, []byte(strings.Repeat("\n", 7*i)+c.source))
				words, program := strings.Fields(build), testenv.Temp(t, "app")
				testenv.Run(t, words[0], append(words[1:], "-o", program, source)...)
				profiles = append(profiles, pprofFile(t, recordUserCode(t, program), profile.Options{}))
			}
			checkDiff(t, profiles[0], profiles[1], c.functions...)
		})
	}
}

func TestDiffOfTwoWaysToUnwind(t *testing.T) {
	var profiles []string
	for _, method := range []profile.Unwind{profile.UnwindDWARF, profile.UnwindFP} {
		profiles = append(profiles, pprofFile(t, "../testdata/x86_64/calls.data", profile.Options{SymFS: demoRoot, Unwind: method}))
	}
	checkDiff(t, profiles[0], profiles[1], "bottom", "tail_callee", "never_returns")
	if diff := cumulative(t, "-diff_base", profiles[0], profiles[1]); diff["bottom"] != 0 || diff["main"] >= 0 {
		t.Errorf("without frame pointers the leaves should agree, and main should lose: %v", diff)
	}
}
