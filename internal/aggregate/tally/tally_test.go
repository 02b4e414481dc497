package tally_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
)

// wantTotals counts made-up recordings, and checks the total of each column of weights.
func wantTotals(t *testing.T, want map[string]int64, f filter.Spec, recordings ...*fakeperf.Recording) fakerun.Run {
	t.Helper()
	run := fakerun.Count(t, fakerun.Options{Filter: f}, recordings...)
	var p model.Profile
	run.AddColumns(&p, &run.Events)
	got := map[string]int64{}
	for _, column := range p.Columns {
		for id := range run.Stacks.Len() {
			if column.Weights {
				got[column.Type] += column.Value(run.Stacks.At(id))
			}
		}
	}
	checkSame(t, want, got)
	return run
}

func checkSame[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLeaderSamplingAfterAGap(t *testing.T) {
	const lost, overwrite, inherit = -1, 1 << 27, 2
	// The nth sample of a run comes after n periods of 100 cycles, and 10 instructions in each.
	group := func(command string, flags uint64, samples ...int) *fakeperf.Recording {
		leader := fakeperf.Event{Name: "cycles", Period: 100, SampleType: fakeperf.Basic | fakeperf.Read, ReadFormat: 4 | 8, Flags: flags}
		member := leader
		member.Name, member.Period = "instructions", 0
		r := fakeperf.App(leader, member)
		r.Command = strings.Fields("perf record " + command)
		for i, n := range samples {
			if at := (fakeperf.At{PID: 1, Time: i + 1, Misc: fakeperf.User}); n == lost {
				r.Kernel(2, at, 1, 5)
			} else {
				r.Sample(at, 0xa010, 100, 2, 100*n, 1, 10*n, 2)
			}
		}
		return r
	}
	piece := func(samples ...int) *fakeperf.Recording { return group("--switch-output", 0, samples...) }
	type all = []*fakeperf.Recording
	for name, c := range map[string]struct {
		recordings           all
		time                 string
		cycles, instructions int64
	}{
		"from the start":          {all{group("", 0, 1, 2, 3)}, "", 300, 30},
		"a late interrupt":        {all{group("", 0, 3, 6)}, "", 600, 60},
		"the first piece":         {all{piece(1, 2)}, "", 200, 20},
		"a later piece":           {all{piece(3, 4)}, "", 200, 10},
		"pieces in order":         {all{piece(1, 2), piece(3, 4)}, "", 400, 40},
		"pieces out of order":     {all{piece(3, 4), piece(1, 2)}, "", 400, 30},
		"a piece left out":        {all{piece(1, 2), piece(5, 6)}, "", 400, 30},
		"one piece twice":         {all{piece(3), piece(3, 4)}, "", 300, 10},
		"overwritten":             {all{group("", overwrite, 5, 6, 20, 21)}, "", 400, 20},
		"lost records":            {all{group("", inherit, 1, lost, 7, 8)}, "", 300, 20},
		"late for no said reason": {all{group("", 0, 500, 501)}, "", 200, 10},
		"a span":                  {all{group("", 0, 1, 2, 3)}, "0.000000003,", 100, 10},
	} {
		t.Run(name, func(t *testing.T) {
			wantTotals(t, map[string]int64{"cycles": c.cycles, "instructions": c.instructions}, filter.Spec{Time: c.time}, c.recordings...)
		})
	}
}

func TestEventsWithOneName(t *testing.T) {
	// Each event has one sample. Their weights are first, twice that, and so on.
	record := func(command string, first int, names ...string) *fakeperf.Recording {
		var events []fakeperf.Event
		for _, name := range names {
			e := fakeperf.Event{Name: name, SampleType: fakeperf.Basic}
			e.Flags = map[string]uint64{":u": 1 << 5, ":k": 1 << 4}[name[len(name)-2:]]
			if strings.HasPrefix(name, "software/") {
				e.Type, e.Config = 1, uint64(2+len(events))
			}
			events = append(events, e)
		}
		r := fakeperf.App(events...)
		r.Command = strings.Fields("perf record " + command)
		for i := range events {
			r.Sample(fakeperf.At{Event: i, PID: 1, Time: 1, Misc: fakeperf.User}, 0xa010, first<<i)
		}
		return r
	}
	type all = []*fakeperf.Recording
	for name, c := range map[string]struct {
		recordings all
		want       map[string]int64
	}{
		"filters": {all{record("-e a:x --filter n==1 -e a:x", 1, "a:x", "a:x")}, map[string]int64{"a:x[n==1]": 1, "a:x[all]": 2}},
		"a pattern": {
			all{record("-e a:* --filter n==1 -e a:y --filter n==2", 1, "a:x", "a:y", "a:y")},
			map[string]int64{"a:x": 1, "a:y[n==1]": 2, "a:y[n==2]": 4},
		},
		"cgroups": {all{record("-e cs,cs -G a/b,c", 1, "cs", "cs")}, map[string]int64{"cs[cgroup=a/b]": 1, "cs[cgroup=c]": 2}},
		"twins":   {all{record("", 1, "cs", "cs")}, map[string]int64{"cs#1": 1, "cs#2": 2}},
		"periods": {all{record("", 1, "cs", "cs/period=9/")}, map[string]int64{"cs": 1, "cs/period=9/": 2}},
		"by their PMU": {
			all{record("", 1, "software/page-faults/", "software/cs/")}, map[string]int64{"page-faults": 1, "cs": 2},
		},
		"merged filters": {
			all{record("-e a:x --filter n==1", 1, "a:x"), record("-e a:x --filter n==2", 2, "a:x"), record("-e a:x --filter n==1", 4, "a:x")},
			map[string]int64{"a:x[n==1]": 5, "a:x[n==2]": 2},
		},
		"merged modes": {all{record("", 1, "cycles:u"), record("", 2, "cycles:k")}, map[string]int64{"cycles:u": 1, "cycles:k": 2}},
		"merged terms": {
			all{record("", 1, "cpu/loads,ldlat=3/"), record("", 2, "cpu/loads,ldlat=30/")},
			map[string]int64{"cpu/loads,ldlat=3/": 1, "cpu/loads,ldlat=30/": 2},
		},
		"merged rates": {all{record("", 1, "cycles:pp"), record("", 2, "cycles/freq=9/")}, map[string]int64{"cycles": 3}},
		"the program's own options": {
			all{record("-e cs app --filter a", 1, "cs"), record("-e cs app --filter b", 2, "cs")}, map[string]int64{"cs": 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantTotals(t, c.want, filter.Spec{}, c.recordings...)
			for column, want := range c.want {
				wantTotals(t, map[string]int64{column: want}, filter.Spec{Event: column}, c.recordings...)
			}
		})
	}
}

func atSecond(event, tid, second int, misc uint16) fakeperf.At {
	return fakeperf.At{Event: event, PID: 1, TID: tid, Time: second * 1e9, Misc: misc}
}

func TestWaitsFromSwitches(t *testing.T) {
	const switchRecord, switchEvents, out = 14, 1 << 26, 1 << 13
	// Thread 1 waits from 10 s to 20 s, and from 30 s on. The last record, at 50 s, is no sample.
	record := func(lostAt int) *fakeperf.Recording {
		r := fakeperf.App(fakeperf.Event{Name: "cs", Type: 1, Config: 3, SampleType: fakeperf.Basic | fakeperf.Callchain, Flags: switchEvents})
		block := func(second int) {
			r.Sample(atSecond(0, 1, second, fakeperf.User), 0xa010, 1, fakeperf.Counted(fakeperf.InUser, 0xa010, 0xb010))
			r.Kernel(switchRecord, atSecond(0, 1, second, out))
		}
		block(10)
		r.Kernel(switchRecord, atSecond(0, 1, 20, 0))
		block(30)
		if lostAt > 0 {
			r.Kernel(2, atSecond(0, 2, lostAt, 0), 1, 5)
		}
		r.Comm(atSecond(0, 2, 50, 0), "other")
		return r
	}
	for span, want := range map[string]struct{ blocked, duration time.Duration }{
		"": {30, 40}, "12,15": {3, 3}, "15,35": {10, 20}, "40,99": {10, 10}, "5,12 11,13 45,": {8, 40}, "75%-100%": {10, 10},
	} {
		t.Run("--time "+span, func(t *testing.T) {
			run := wantTotals(t, map[string]int64{"off-cpu": int64(want.blocked * time.Second)}, filter.Spec{Event: "off-cpu", Time: span}, record(0))
			checkSame(t, want.duration*time.Second, run.Recordings[0].Span.Duration())
		})
	}
	run := wantTotals(t, map[string]int64{"cs": 1, "off-cpu": 25e9}, filter.Spec{Time: "15,"}, record(0))
	checkSame(t, 20*time.Second, run.Recordings[0].Waits.Open[0].Length)
	wantTotals(t, map[string]int64{"cs": 2, "off-cpu": 15e9}, filter.Spec{}, record(35))
}

func TestWaitsFromBPF(t *testing.T) {
	// Thread 2 of process 1 waits from 10 s to 20 s, and for 1 s more in short waits.
	record := func(first, second int32, frames int) *fakeperf.Recording {
		r := fakeperf.App(fakeperf.Event{Name: "offcpu-time", Type: 1, Config: 10, SampleType: fakeperf.Basic | fakeperf.Raw})
		r.Fork(atSecond(0, 1, 5, 0), 1, 2)
		chain := fakeperf.Counted(append([]any{fakeperf.InUser}, slices.Repeat([]any{0xa010}, frames)...)...)
		long := fakeperf.Pack(first, second, int(10e9), chain, 0, int32(0))
		r.Sample(fakeperf.At{Time: 20e9}, 0, 0, uint32(len(long)), long)
		total := fakeperf.Pack(int32(1), int32(2), int(1e9), chain, 0, int32(0))
		r.Sample(fakeperf.At{Time: -1 << 32}, 0, 0, uint32(len(total)), total)
		return r
	}
	for _, ids := range [][2]int32{{2, 1}, {1, 2}} {
		t.Run(fmt.Sprint("ids in the order ", ids), func(t *testing.T) {
			wantTotals(t, map[string]int64{"off-cpu": 11e9}, filter.Spec{PID: "1", TID: "2", Comm: "app"}, record(ids[0], ids[1], 1))
		})
	}
	run := wantTotals(t, map[string]int64{"off-cpu": 3e9}, filter.Spec{Time: "12,15"}, record(2, 1, 1))
	checkSame(t, time.Second, run.Recordings[0].Unplaced)
	wantTotals(t, map[string]int64{"off-cpu": 5e9}, filter.Spec{Time: "15,"}, record(2, 1, 1))
	wantTotals(t, map[string]int64{"off-cpu": 11e9}, filter.Spec{Time: "1,30"}, record(2, 1, 1))
	run = wantTotals(t, map[string]int64{"off-cpu": 11e9}, filter.Spec{}, record(2, 1, 32))
	checkSame(t, frame.ChainLimit, run.Stacks.At(0).End)
}
