package profile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

func withTimes(t *testing.T, opts profile.Options, paths ...string) *profile.Result {
	t.Helper()
	opts.Timeline = true
	result, err := profile.Convert(t.Context(), opts, paths...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func outputOf(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func topRows(t *testing.T, result *profile.Result, opts profile.TopOptions) []profile.TopRow {
	t.Helper()
	table, err := result.Top(opts)
	if err != nil {
		t.Fatal(err)
	}
	return table.Rows
}

// headings returns the first line of each sample, with single spaces and without the event's modifiers.
func headings(script string) (lines []string) {
	for _, m := range regexp.MustCompile(`(?m)^(\S.*?: +\d+ +[\w-]+)`).FindAllString(script, -1) {
		lines = append(lines, strings.Join(strings.Fields(m), " "))
	}
	return lines
}

type firefoxFile struct {
	Shared struct {
		StringArray []string
		StackTable  struct {
			Frame  []int
			Prefix []*int
		}
		FrameTable struct{ Func []int }
		FuncTable  struct{ Name []int }
	}
	Threads []struct {
		TID     any
		Samples struct {
			Stack        []int
			Time, Weight []float64
		}
		Markers struct{ StartTime, EndTime []float64 }
	}
}

func firefoxOf(t *testing.T, result *profile.Result) (f firefoxFile) {
	t.Helper()
	if err := json.Unmarshal([]byte(outputOf(t, result.WriteFirefox)), &f); err != nil {
		t.Fatal(err)
	}
	return f
}

// costs returns each function's self and total nanoseconds in the tracks of the first event.
func (f *firefoxFile) costs(t *testing.T) map[string][2]int64 {
	stacks := f.Shared.StackTable
	known := map[[2]int]bool{}
	for i, prefix := range stacks.Prefix {
		key := [2]int{-1, stacks.Frame[i]}
		if prefix != nil {
			key[0] = *prefix
		}
		if key[0] >= i || known[key] {
			t.Fatalf("stack %d comes before its prefix, or twice", i)
		}
		known[key] = true
	}
	costs := map[string][2]int64{}
	for _, thread := range f.Threads {
		if _, isLaterEvent := thread.TID.(string); isLaterEvent {
			continue
		}
		for i, leaf := range thread.Samples.Stack {
			weight := int64(math.Round(thread.Samples.Weight[i] * 1e6))
			seen := map[string]bool{}
			for at := &leaf; at != nil; at = stacks.Prefix[*at] {
				name := f.Shared.StringArray[f.Shared.FuncTable.Name[f.Shared.FrameTable.Func[stacks.Frame[*at]]]]
				cost := costs[name]
				if len(seen) == 0 {
					cost[0] += weight
				}
				if !seen[name] {
					cost[1] += weight
				}
				seen[name] = true
				costs[name] = cost
			}
		}
	}
	return costs
}

func TestTimesAgreeWithPerfAndTop(t *testing.T) {
	for name, flags := range map[string]string{
		"one event":  "-F 2000 --call-graph dwarf,512",
		"two events": "-c 500000 -e page-faults/period=20/ -g --sample-cpu --period",
		"a leader":   "-e {task-clock,page-faults}:S -c 500000 -g",
	} {
		t.Run(name, func(t *testing.T) {
			path := testenv.Record(t, strings.Fields(flags), "sh", "-c", "head -c 20M /dev/zero | sha256sum")
			want := headings(testenv.Run(t, "perf", "script", "--no-inline", "-i", path))
			if len(want) < 10 {
				t.Fatalf("perf script has only %q", want)
			}
			for _, opts := range []profile.Options{{}, {Stitch: true, Hide: "read"}} {
				result := withTimes(t, opts, path)
				script := outputOf(t, result.WriteScript)
				if diff := cmp.Diff(want, headings(script)); diff != "" {
					t.Errorf("(-perf +ours):\n%s", diff)
				}
				if strings.Contains(script, "\tffff") {
					t.Error("the text has a kernel address")
				}
				costs := map[string][2]int64{}
				for _, row := range topRows(t, result, profile.TopOptions{}) {
					costs[row.Name] = [2]int64{row.Self, row.Total}
				}
				file := firefoxOf(t, result)
				if diff := cmp.Diff(costs, file.costs(t)); diff != "" {
					t.Errorf("(-top +firefox):\n%s", diff)
				}
			}
		})
	}
}

func saveFake(t *testing.T, r *fakeperf.Recording) string {
	t.Helper()
	path := testenv.Temp(t, "perf.data")
	if err := os.WriteFile(path, r.File(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSlicesOfMergedRecordings(t *testing.T) {
	// A second of samples, one each millisecond. Those of a burst are in the kernel.
	record := func(start, burst int) string {
		r := fakeperf.App(fakeperf.Event{Name: "cpu-clock", Type: 1, SampleType: fakeperf.Basic})
		for ms := range 1000 {
			at := fakeperf.At{PID: 1, Time: start + ms*1e6, Misc: fakeperf.User}
			if ms >= burst && ms < burst+100 {
				at.Misc = 1
				r.Sample(at, -1<<30, 1e6)
			} else {
				r.Sample(at, 0xa010, 1e6)
			}
		}
		return saveFake(t, r)
	}
	paths := []string{record(9000e9, 1000), record(5e9, 300)}
	rows := topRows(t, withTimes(t, profile.Options{}, paths...), profile.TopOptions{By: profile.ByTime, N: 25})
	var total int64
	var stoodOut []string
	for _, row := range rows {
		total += row.Self
		selected := withTimes(t, profile.Options{Filter: profile.Filter{Time: row.Name}}, paths...)
		first := topRows(t, selected, profile.TopOptions{})[0]
		if first.Self != row.Self {
			t.Errorf("--time %s selects %d ns, and its row has %d", row.Name, first.Self, row.Self)
		}
		if row.Standout != nil && row.Standout.Name == first.Name {
			stoodOut = append(stoodOut, fmt.Sprint(row.Start, " ", row.Busy))
		}
	}
	if len(rows) != 21 || total != 2e9 || fmt.Sprint(stoodOut) != "[300000000 1]" {
		t.Errorf("%d slices hold %d ns, and these stood out: %v", len(rows), total, stoodOut)
	}
}

func TestWaitsOnTheTimeline(t *testing.T) {
	const switchRecord, switchEvents, out = 14, 1 << 26, 1 << 13
	second := func(n int, misc uint16) fakeperf.At { return fakeperf.At{PID: 1, TID: 1, Time: n * 1e9, Misc: misc} }
	chain := fakeperf.Counted(fakeperf.InUser, 0xa010)
	switches := fakeperf.App(fakeperf.Event{Name: "cs", Type: 1, Config: 3, SampleType: fakeperf.Basic | fakeperf.Callchain, Flags: switchEvents})
	switches.Sample(second(10, fakeperf.User), 0xa010, 1, chain)
	switches.Kernel(switchRecord, second(10, out))
	switches.Kernel(switchRecord, second(20, 0))
	bpf := fakeperf.App(fakeperf.Event{Name: "offcpu-time", Type: 1, Config: 10, SampleType: fakeperf.Basic | fakeperf.Raw})
	wait := fakeperf.Pack(int32(1), int32(1), int(10e9), chain, 0, int32(0))
	bpf.Sample(fakeperf.At{Time: 20e9}, 0, 0, uint32(len(wait)), wait)

	for name, r := range map[string]*fakeperf.Recording{"switches": switches, "BPF": bpf} {
		// The wait is from 10 s to 20 s.
		result := withTimes(t, profile.Options{Filter: profile.Filter{Event: "off-cpu", Time: "5,12 15,18"}}, saveFake(t, r))
		var waiting []int64
		for _, row := range topRows(t, result, profile.TopOptions{By: profile.ByTime, N: 5}) {
			waiting = append(waiting, row.Self/1e9)
		}
		got := fmt.Sprint(waiting, firefoxOf(t, result).Threads[0].Markers, headings(outputOf(t, result.WriteScript)))
		want := "[2 0 1 2 0] {[0 5000] [2000 8000]} [app 1 12.000000: 2000000000 off-cpu app 1 18.000000: 3000000000 off-cpu]"
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
