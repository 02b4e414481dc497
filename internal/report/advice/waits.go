package advice

import (
	"time"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
)

// waits reports on time off the CPU. Its shares are of that time, since one wait can outweigh all others.
func (r *Report) waits(w *session.Waits) {
	add := func(remedy, format string, args ...any) {
		r.Recording = append(r.Recording, problem(0, remedy, format, args...))
	}
	r.OffCPU += w.Total
	const mostNamed = 3
	for i, open := range w.Open {
		if i == mostNamed {
			add("", "%s blocked at the end", text.Count(int64(len(w.Open)-i), "more thread"))
			break
		}
		detail := ""
		if open.Where != "" {
			detail = ", in " + open.Where
		}
		if length := open.Length.Round(time.Millisecond); length > 0 {
			detail += ", for at least " + length.String()
		}
		add("", "%s (thread %d) was still blocked at the end%s", open.Thread.Comm, open.Thread.TID, detail)
	}
	if w.Blind > w.Total/100 {
		add("record with -e context-switches/period=1/, or sched:sched_switch without -F or -c",
			"%s of the time off the CPU has no stack", text.Percent(int64(w.Blind), int64(w.Total)))
	}
	if w.Cut > w.Total/100 {
		add("", "%s of the time off the CPU has an incomplete stack", text.Percent(int64(w.Cut), int64(w.Total)))
	}
	if w.Unplaced > 0 {
		add("record with --off-cpu-thresh 0, or with --switch-events in place of --off-cpu",
			"%v of short waits is left out: perf summed them without their times and CPUs", w.Unplaced.Round(time.Microsecond))
	}
}
