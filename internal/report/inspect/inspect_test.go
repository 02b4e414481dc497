package inspect_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/report/inspect"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

const (
	root = "../../../testdata/root"
	demo = "../../../testdata/demo.data"
	bare = "../../../testdata/x86_64/bare.data"
)

// decode returns a report's text, and what its JSON gives.
func decode[T any](t *testing.T, report *profile.Report, err error) (findings T, text string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var encoded, page bytes.Buffer
	if err := report.WriteJSON(&encoded); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(encoded.Bytes(), &findings); err != nil {
		t.Fatal(err)
	}
	if err := report.WriteText(&page); err != nil {
		t.Fatal(err)
	}
	return findings, page.String()
}

func describe(t *testing.T, path string, opts profile.Options) (inspect.Report, string) {
	t.Helper()
	report, err := profile.Inspect(t.Context(), opts, path)
	return decode[inspect.Report](t, report, err)
}

func trace(t *testing.T, path string, number int64) (inspect.Sample, string) {
	t.Helper()
	return traceWith(t, profile.Options{SymFS: root}, path, number)
}

func traceWith(t *testing.T, opts profile.Options, path string, number int64) (inspect.Sample, string) {
	t.Helper()
	report, err := profile.InspectSample(t.Context(), opts, path, number)
	return decode[inspect.Sample](t, report, err)
}

func TestRecording(t *testing.T) {
	r, text := describe(t, demo, profile.Options{SymFS: root})
	if want := testenv.Samples(t, demo); r.Samples != want || r.Complete != want || r.Events[0].Samples != want || r.Processes[0].Samples != want {
		t.Errorf("want all of perf's %d samples, and complete:\n%s", want, text)
	}
	b := r.Binaries[0]
	if !strings.HasPrefix(b.Found, root) || !slices.Contains(b.Tables, ".eh_frame") || !slices.Equal(b.Symbols, []string{".symtab", "DWARF"}) {
		t.Errorf("binary: %+v", b)
	}
	if id := testenv.Run(t, "readelf", "-n", b.Found); b.BuildID == "" || !strings.Contains(id, b.BuildID) {
		t.Errorf("build id %q is not that of readelf:\n%s", b.BuildID, id)
	}
	if r.Machine.Arch != "x86_64" || !strings.Contains(r.Command, "record") || r.Seconds <= 0 || !strings.HasPrefix(r.Events[0].CallGraph, "dwarf,") {
		t.Errorf("machine, command, duration or call graph is wrong:\n%s", text)
	}
}

func TestMissingBinary(t *testing.T) {
	r, text := describe(t, demo, profile.Options{SymFS: t.TempDir()})
	if e := r.Endings[0]; e.Reason != "binary not found" || e.Samples != r.Samples || !strings.Contains(e.Remedy, "--symfs") || r.Binaries[0].Found != "" {
		t.Errorf("want every stack to end at the missing binary:\n%s", text)
	}
}

func TestEndingLeadsToItsSample(t *testing.T) {
	tablesOnly := profile.Options{SymFS: root, Unwind: profile.UnwindDWARF}
	r, _ := describe(t, bare, tablesOnly)
	e := r.Endings[0]
	if s, text := traceWith(t, tablesOnly, bare, e.Example); e.Reason != "no unwind information" || s.End != e.Reason ||
		!strings.HasPrefix(s.Frames[len(s.Frames)-1].Function, "bare+") {
		t.Errorf("%+v leads to:\n%s", e, text)
	}
}

func TestSampleAgainstNm(t *testing.T) {
	r, _ := describe(t, demo, profile.Options{SymFS: root})
	type symbol struct{ start, size uint64 }
	symbols := map[string]symbol{}
	for line := range strings.Lines(testenv.Run(t, "nm", "-S", r.Binaries[0].Found)) {
		var s symbol
		var kind, name string
		if _, err := fmt.Sscanf(line, "%x %x %s %s", &s.start, &s.size, &kind, &name); err == nil {
			symbols[name] = s
		}
	}
	s, text := trace(t, demo, r.Samples/2)
	var names []string
	for _, f := range s.Frames {
		var addr uint64
		if _, err := fmt.Sscanf(f.Address, "0x%x", &addr); err != nil {
			t.Fatal(err)
		}
		name, _, _ := strings.Cut(f.Function, "+")
		names = append(names, name)
		if sym, sized := symbols[name]; sized && f.Function != fmt.Sprintf("%s+%#x/%#x", name, addr-sym.start, sym.size) {
			t.Errorf("%s at %#x, but nm has %+v", f.Function, addr, sym)
		}
	}
	if diff := cmp.Diff([]string{"serve", "main", "_start"}, names[max(len(names)-3, 0):]); diff != "" {
		t.Errorf("outer frames (-want +got):\n%s", diff)
	}
	if f := s.Frames[0]; f.Method != ".eh_frame" || !strings.HasPrefix(f.Rule, "cfa=r") || len(s.Registers) != 17 || s.End != "complete" {
		t.Errorf("method, rule, registers or end is wrong:\n%s", text)
	}
}

func TestSampleOutOfRange(t *testing.T) {
	_, err := profile.InspectSample(t.Context(), profile.Options{}, demo, 1<<40)
	if want := fmt.Sprintf("has %d samples", testenv.Samples(t, demo)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want it to say that the recording %s", err, want)
	}
}

// Only a scan gets past a library that is gone, and it leaves a gap for that library's other frames.
func TestFramesAfterAGapHaveTheirOwnRegisters(t *testing.T) {
	library := testenv.Compile(t, "gcc", "void spin(void) { for (volatile int i = 0; i < 50000000; i++); } void work(void) { spin(); }",
		testenv.Temp(t, "libgone.so"), "-fPIC", "-shared")
	program := testenv.Compile(t, "gcc", "void work(void); int main(void) { work(); return 0; }", testenv.Temp(t, "app"), library)
	recording := testenv.Record(t, []string{"--call-graph", "dwarf"}, program)
	if err := os.Remove(library); err != nil {
		t.Fatal(err)
	}
	report, err := profile.InspectSample(t.Context(), profile.Options{Scan: true}, recording, testenv.Samples(t, recording)/2)
	s, text := decode[inspect.Sample](t, report, err)
	gap := slices.IndexFunc(s.Frames, func(f inspect.Frame) bool { return f.Function == "[missing caller]" })
	if gap < 0 || s.Frames[gap].PC != "" || !strings.HasPrefix(s.Frames[gap+1].Function, "main+") || !s.Frames[gap+1].Guessed {
		t.Fatalf("want a gap with no registers, and then main as a guess:\n%s", text)
	}
	for _, f := range s.Frames[gap+1:] {
		var pc, addr uint64
		// Loading keeps an address's place in its page.
		if _, err := fmt.Sscanf(f.PC+" "+f.Address, "0x%x 0x%x", &pc, &addr); err != nil || (pc-addr)%4096 > 2 {
			t.Errorf("%s is at %s, but its pc is %q", f.Function, f.Address, f.PC)
		}
	}
}

func TestProcessesAreGroupedByCommand(t *testing.T) {
	recording := fakeperf.App(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	for pid, samples := range []int{2: 2, 3: 3, 4: 4} {
		at := fakeperf.At{PID: pid, Misc: fakeperf.User}
		recording.Comm(at, []string{2: "cc1", 3: "cc1", 4: "ld"}[pid])
		for range samples {
			recording.Sample(at, 0xa000, 1)
		}
	}
	path := testenv.Temp(t, "build.data")
	if err := os.WriteFile(path, recording.File(), 0o644); err != nil {
		t.Fatal(err)
	}
	_, text := describe(t, path, profile.Options{})
	if want := "55.6%  cc1: 2 processes (the busiest is pid 3), 2 threads\n   44.4%  ld: pid 4, 1 thread\n"; !strings.Contains(text, want) {
		t.Errorf("want %q in:\n%s", want, text)
	}
}
