package profile_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// movingRecording has a process that moves from cgroup to cgroup, a second apart, and a child that stays behind.
func movingRecording() []byte {
	const sampleCgroup, recordCgroup, second = 1 << 21, 19, 1_000_000_000
	r := fakeperf.App(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | sampleCgroup})
	app := fakeperf.At{PID: 1, Misc: fakeperf.User}
	for id, path := range []string{"/web", "/web/a", "/website"} {
		r.Kernel(recordCgroup, app, id+1, path)
	}
	for i, ip := range []int{0xa000, 0xb000, 0xc000, 0xa000} {
		app.Time = (100 + i) * second
		r.Sample(app, ip, 1, i+1)
	}
	r.Fork(app, 2, 2)
	child := fakeperf.At{PID: 2, Time: 104 * second, Misc: fakeperf.User}
	r.Comm(child, "[sh]")
	r.Sample(child, 0xb000, 1, 1)
	return r.Pipe()
}

func foldedFrom(t *testing.T, opts profile.Options, input []byte) string {
	t.Helper()
	opts.Stdin = bytes.NewReader(input)
	result, err := profile.Convert(t.Context(), opts, "-")
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	if err := result.WriteFolded(&out); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(out.String()) {
		roots, rest, _ := strings.Cut(line, ";[incomplete: ")
		lines = append(lines, roots+" "+rest[strings.Index(rest, ";")+1:][:1])
	}
	return strings.Join(lines, "|")
}

func TestRootsAndFiltersOnARecordingAndItsProfile(t *testing.T) {
	recording := movingRecording()
	result, err := profile.Convert(t.Context(), profile.Options{Stdin: bytes.NewReader(recording)}, "-")
	if err != nil {
		t.Fatal(err)
	}
	var saved bytes.Buffer
	if _, err := result.WriteTo(&saved); err != nil {
		t.Fatal(err)
	}
	const nothing = "no sample matches the filters\n  "
	for _, test := range []struct {
		root   string
		filter profile.Filter
		want   string
	}{
		{"cgroup", profile.Filter{}, "/web b|/web a|/web/a b|/website c|[cgroup 4] a"},
		{"cgroup", profile.Filter{Cgroup: "web/", PID: "1"}, "/web a|/web/a b"},
		{"cgroup", profile.Filter{Cgroup: "/web/a,website"}, "/web/a b|/website c"},
		{"pid,comm,thread", profile.Filter{DSO: "b"}, "pid 1;app;thread 1 b|pid 2;comm [sh];thread 2 b"},
		{"comm", profile.Filter{DSO: "/a,c"}, "app a|app c"},
		{"comm", profile.Filter{DSO: "d"}, nothing + "--dsos d: the recording has a, b, c"},
		{"comm", profile.Filter{Cgroup: "a"}, nothing + "--cgroup a: the recording has /web, /web/a, /website, [cgroup 4]"},
	} {
		want := sortedParts(test.want)
		for name, input := range map[string][]byte{"recording": recording, "profile": saved.Bytes()} {
			if got := sortedParts(foldedFrom(t, profile.Options{Root: test.root, Filter: test.filter}, input)); got != want {
				t.Errorf("%s, --root %s, %+v:\n got %s\nwant %s", name, test.root, test.filter, got, want)
			}
		}
	}

	for span, want := range map[string]string{
		"+1,+2": "pid 1 b|pid 1 c", ",+0.5": "pid 1 a", "+3.5": "pid 2 b", "+1.5,102 +4,": "pid 1 c|pid 2 b",
		"+5,+6": nothing + "--time +5,+6: the recording has +0 to +4.000000",
	} {
		if got := foldedFrom(t, profile.Options{Root: "pid", Filter: profile.Filter{Time: span}}, recording); got != want {
			t.Errorf("--time %s: got %s, want %s", span, got, want)
		}
	}
}

func sortedParts(list string) string {
	parts := strings.Split(list, "|")
	slices.Sort(parts)
	return strings.Join(parts, "|")
}

func TestCgroupsNeedTheirFlag(t *testing.T) {
	for _, opts := range []profile.Options{{Root: "cgroup"}, {Filter: profile.Filter{Cgroup: "/"}}} {
		if _, err := profile.Convert(t.Context(), opts, demoRecording); err == nil || !strings.Contains(err.Error(), "--all-cgroups") {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
}

func TestCgroupsCountAsPerfDoes(t *testing.T) {
	listed, _ := exec.Command("findmnt", "-n", "-o", "TARGET", "-t", "cgroup2").Output()
	mounts := strings.Fields(string(listed))
	if len(mounts) == 0 {
		t.Skip("cgroup2 is not mounted")
	}
	dir := fmt.Sprintf("%s/perfunwind-test-%d", mounts[0], os.Getpid())
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Skip("a cgroup cannot be made, as in most containers:", err)
	}
	defer os.Remove(dir)
	const spin = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"
	recording := testenv.Record(t, []string{"--all-cgroups", "--no-bpf-event", "-F", "999"},
		"sh", "-c", fmt.Sprintf("%s; echo $$ > %s/cgroup.procs; %[1]s", spin, dir))

	got := map[string]int64{}
	for _, sample := range parsedProfile(t, profile.Options{Symbolize: profile.SymbolizeNone}, recording).Sample {
		got[strings.Join(sample.Label["cgroup"], "")] += sample.Value[0]
	}
	want := map[string]int64{}
	for line := range strings.Lines(testenv.Run(t, "perf", "report", "-i", recording, "--stdio", "-q", "-F", "sample,cgroup")) {
		var n int64
		var path string
		if _, err := fmt.Sscan(line, &n, &path); err == nil {
			want[path] = n
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, and perf has %v", got, want)
	}
	for path, n := range want {
		if filepath.Base(path) == filepath.Base(dir) {
			if got := convertRecording(t, recording, countOnly(profile.Filter{Cgroup: path})).Stats.Samples; got != n {
				t.Errorf("--cgroup %s: %d samples, and perf has %d", path, got, n)
			}
			return
		}
	}
	t.Skip("perf's cgroups are in another hierarchy")
}

// A wait belongs to the binary of the sample that gives its stack, which is the kernel.
func TestBinaryFilterTakesWholeWaits(t *testing.T) {
	recording := recordCrowd(t, "-e", "context-switches/period=1/", "--switch-events", "-g")
	all := convertRecording(t, recording, countOnly(profile.Filter{})).Stats.OffCPU
	for dsos, want := range map[string]time.Duration{"[kernel.kallsyms]": all, "[vdso],crowd,libc.so.6": 0} {
		if got := convertRecording(t, recording, countOnly(profile.Filter{DSO: dsos})).Stats.OffCPU; got != want {
			t.Errorf("--dsos %s: %v off the CPU, want %v", dsos, got, want)
		}
	}
}
