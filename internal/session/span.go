package session

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/replay"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Times from here on are not real: "perf record --off-cpu" gives them to its closing totals.
const falseTimes = 0xffffffff00000000

// findSpan tells the filter when the samples start and end, reading the recording through if its header does not say.
func (r *Recording) findSpan(path string) error {
	first, last := r.FirstSample, r.LastSample
	if last == 0 || last >= falseTimes {
		if path == Stdin || r.written.IsZero() {
			return errors.New("--time in percent needs the recording's length, which a stream does not tell: give times in seconds")
		}
		again, err := perfdata.Open(path)
		if err != nil {
			return err
		}
		defer again.Close()
		first, last = math.MaxUint64, 0
		for record := again.Next(); record != nil && r.session.ctx.Err() == nil; record = again.Next() {
			if record.Type == perfdata.RecordSample && record.Time < falseTimes {
				first, last = min(first, record.Time), max(last, record.Time)
			}
			again.Checkpoint()()
		}
	}
	r.session.Filter.SetSpan(first, last)
	return nil
}

func (r *Recording) keep(it *replay.Item) bool {
	record, f := &it.Record, r.session.Filter
	if out, _ := record.Switch(); !it.IsSample() && (!out || record.Type == perfdata.RecordExit) {
		return true // it may end a wait whose start was kept
	}
	timed := it.IsSample() && record.Time < falseTimes
	if timed {
		r.Latest = max(r.Latest, record.Time)
	}
	if f.Active() && (!f.Keep(record, it.Thread) || it.IsSample() && !r.Needed[record.Event.Index]) {
		return false
	}
	if timed {
		r.First, r.Last = min(r.First, record.Time), max(r.Last, record.Time)
	}
	return true
}

// Duration returns the time from the first sample that was kept to the last.
func (r *Recording) Duration() time.Duration { return time.Duration(r.Last - min(r.First, r.Last)) }

// Start returns when the first sample that was kept was taken, or the zero time.
// Unless perf recorded its clock, that is reckoned back from when the file was last written.
func (r *Recording) Start() time.Time {
	switch {
	case r.First > r.Last:
		return r.written
	case !r.Boot.IsZero():
		return r.Boot.Add(time.Duration(r.First))
	case !r.written.IsZero():
		return r.written.Add(-time.Duration(r.Latest - r.First))
	}
	// A stream is most likely live, and perf's clock starts at about the time of boot.
	stat, _ := os.ReadFile("/proc/stat")
	_, rest, _ := strings.Cut(string(stat), "\nbtime ")
	var boot int64
	if _, err := fmt.Sscan(rest, &boot); err == nil && time.Since(time.Unix(boot, int64(r.Latest))).Abs() < time.Hour {
		return time.Unix(boot, int64(r.First))
	}
	return time.Time{}
}
