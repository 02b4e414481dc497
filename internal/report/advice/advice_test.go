package advice_test

import (
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/report/advice"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
	"github.com/perfunwind/perfunwind/perfdata"
)

func assess(t *testing.T, r *fakeperf.Recording) *advice.Report {
	t.Helper()
	run := fakerun.Count(t, fakerun.Options{}, r)
	names, usage, err := symbolize.Name(t.Context(), run.Stacks, run.Sites, symbolize.Options{Jobs: 1})
	if err != nil {
		t.Fatal(err)
	}
	return advice.Assess(&advice.Conversion{
		Profile: &model.Profile{Stacks: run.Stacks, Names: names},
		Sites:   run.Sites, FirstSamples: run.FirstSamples, Usage: usage, Recordings: run.Recordings, Named: true,
	})
}

func wantFirst(t *testing.T, report *advice.Report, what string) {
	t.Helper()
	if all := report.Problems(); len(all) == 0 || all[0].What != what {
		t.Errorf("want %q first in %+v", what, all)
	}
}

func TestEndingsHaveTheWorstFirst(t *testing.T) {
	r := fakeperf.App(fakerun.Chains)
	for i, address := range []int{0xa010, 0xf000, 0xf000} {
		fakerun.Chain(r, fakeperf.At{PID: 1, Time: i + 1}, address)
	}
	got := assess(t, r)
	if e := got.Endings[0]; got.Samples != 3 || e.Reason != "address not mapped" || e.Samples != 2 || e.Example != 1 {
		t.Errorf("want two unmapped samples of three, from number 1 on: %+v", got)
	}
}

func TestLostSamplesComeFirst(t *testing.T) {
	const lostRecord = 2
	r := fakeperf.App(fakerun.Chains)
	wantFirst(t, assess(t, r), "the recording has no samples")
	r.Kernel(lostRecord, fakeperf.At{PID: 1, Time: 1}, 1, 5)
	wantFirst(t, assess(t, r), "perf lost 5 samples")
}

func TestThreadThatNeverWakes(t *testing.T) {
	const switchRecord, switchEvents, out = 14, 1 << 26, 1 << 13
	r := fakeperf.App(fakeperf.Event{Name: "cs", Type: 1, Config: 3, SampleType: fakerun.Chains.SampleType, Flags: switchEvents})
	fakerun.Chain(r, fakeperf.At{PID: 1, Time: 30e9}, 0xa010, 0xb010)
	r.Kernel(switchRecord, fakeperf.At{PID: 1, Time: 30e9, Misc: out})
	r.Comm(fakeperf.At{PID: 2, Time: 50e9}, "other")
	wantFirst(t, assess(t, r), "app (thread 1) was still blocked at the end, in a < b, for at least 20s")
}

func TestWaitsThatTheFilterCannotPlace(t *testing.T) {
	recording := pipeline.Recording{Header: pipeline.Header{Header: new(perfdata.Header)}, Unplaced: time.Second}
	got := advice.Assess(&advice.Conversion{Profile: &model.Profile{Stacks: new(stacks.Table)}, Recordings: []tally.Recording{{Recording: recording}}})
	wantFirst(t, got, "1s of short waits is left out: perf summed them without their times and CPUs")
}
