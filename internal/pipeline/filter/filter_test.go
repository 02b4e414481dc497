package filter_test

import (
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

func TestFiltersThatMakeNoSense(t *testing.T) {
	for _, f := range []filter.Spec{
		{PID: "init"}, {PID: "5-2"}, {PID: "-1"}, {TID: "1-2-3"}, {CPU: "99999999999"}, {Comm: ","}, {Event: " "}, {Time: " "},
		{Time: "2,1"}, {Time: "1.0000000001,"}, {Time: "."}, {Time: "1,2,3"}, {Time: "99999999999999,"},
		{Time: "50%-10%"}, {Time: "0%-101%"}, {Time: "10%/0"}, {Time: "10%/11"}, {Time: "5-10%"}, {Time: "NaN%"},
	} {
		if _, err := filter.New(f); err == nil {
			t.Errorf("%+v was accepted", f)
		}
	}
}

func parse(t *testing.T, spec filter.Spec) *filter.Filter {
	t.Helper()
	f, err := filter.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestOverlappingSpansCountOnce(t *testing.T) {
	const s = 1e9
	for spec, want := range map[string]uint64{"": 10 * s, "12,15": 3 * s, "14,17 12,15": 5 * s, ",11 19,": 2 * s, "1,2": 0, "12.5,13": s / 2} {
		if got := parse(t, filter.Spec{Time: spec}).Within(10*s, 20*s); got != want {
			t.Errorf("--time %q takes %d ns of the time from 10 s to 20 s, want %d", spec, got, want)
		}
	}
}

func TestSharesAreOfTheSpan(t *testing.T) {
	f := parse(t, filter.Spec{Time: "10%/2"})
	f.SetSpan(1000, 2000)
	for at, want := range map[uint64]bool{1099: false, 1100: true, 1199: true, 1201: false} {
		if f.HasTime(at) != want {
			t.Errorf("the second tenth of 1000 to 2000 has %d: want %v", at, want)
		}
	}
}

func TestThreadMustPassAllFilters(t *testing.T) {
	f := parse(t, filter.Spec{PID: "5,10-12", Comm: "sh"})
	for i, thread := range []space.Thread{{PID: 12, Comm: "sh"}, {PID: 13, Comm: "sh"}, {PID: 5, Comm: "bash"}} {
		thread.ID = uint32(i)
		if got := f.HasThread(new(perfdata.Record), &thread); got != (i == 0) {
			t.Errorf("%+v passes: %v", thread, got)
		}
	}
	if got := f.NothingMatched().Error(); !strings.Contains(got, "--comm sh: the recording has sh, bash") {
		t.Errorf("want the names that were offered, the commonest first: %s", got)
	}
}
