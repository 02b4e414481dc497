package advice

import (
	"cmp"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// waits reports on time off the CPU. Its shares are of that time, since one wait can outweigh all others.
func (r *Report) waits(rec *tally.Recording, names *model.Names) {
	w := &rec.Waits
	add := func(remedy, format string, args ...any) {
		r.Recording = append(r.Recording, problem(0, remedy, format, args...))
	}
	r.OffCPU += w.Total
	mostNamed := 3
	if len(w.Open) > mostNamed && w.Open[0].Length < min(rec.Span.Duration()/10, time.Second) {
		mostNamed = 1 // at any moment, many of a busy server's threads are in a brief wait
	}
	for i, open := range w.Open {
		if i == mostNamed {
			add("", "%s blocked at the end", text.Count(int64(len(w.Open)-i), "more thread"))
			break
		}
		detail := ""
		if where := blockedIn(names, open.Sites); where != "" {
			detail = ", in " + where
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
	if rec.Unplaced > 0 {
		add("record with --off-cpu-thresh 0, or with --switch-events in place of --off-cpu",
			"%v of short waits is left out: perf summed them without their times and CPUs", rec.Unplaced.Round(time.Microsecond))
	}
}

// blockedIn names the call from one binary into the one that entered the kernel,
// as in "sleep < main". In a stack that has no such call, it names the innermost frames.
func blockedIn(p *model.Names, sites []uint32) string {
	var (
		names     []string
		innermost uint32 // its mapping
	)
	for _, site := range sites {
		if int(site) >= len(p.SiteLocations) || p.SiteLocations[site] == 0 {
			continue
		}
		id := p.SiteLocations[site]
		mapping := p.Locations[id-1].Mapping
		if mapping == 0 || p.Mappings[mapping-1].Kernel {
			continue
		}
		innermost = cmp.Or(innermost, mapping)
		if mapping != innermost {
			return names[len(names)-1] + " < " + p.FrameNames(id)[0]
		}
		names = append(names, p.FrameNames(id)...)
	}
	const mostShown = 4
	return strings.Join(names[:min(len(names), mostShown)], " < ")
}
