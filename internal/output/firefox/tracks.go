package firefox

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A track is one thread's moments of one series. The viewer adds up all of a track, so events cannot share one.
type track struct {
	trackKey
	comm    string   // the last that the thread had
	moments []uint32 // indexes in the timeline
	waits   []uint32 // those to show as markers
}

type trackKey struct {
	pid, tid int32
	series   uint16
}

// tracksOf returns the tracks in order of process, thread and series.
func tracksOf(p *model.Profile) []*track {
	var (
		tracks  []*track
		byKey   = map[trackKey]*track{}
		byStack = make([]*track, p.Stacks.Len())
		sizes   = map[*track]int64{}
	)
	for id := range byStack {
		s := p.Stacks.At(id)
		thread := p.Threads[s.Thread]
		key := trackKey{thread.PID, thread.TID, s.Series}
		if byKey[key] == nil {
			byKey[key] = &track{trackKey: key}
			tracks = append(tracks, byKey[key])
		}
		byStack[id] = byKey[key]
		sizes[byStack[id]] += s.Count
	}
	for _, t := range tracks {
		t.moments = make([]uint32, 0, sizes[t])
	}
	for i := range p.Timeline.Len() {
		t := byStack[p.Timeline.At(i).Stack]
		t.moments = append(t.moments, uint32(i))
	}
	tracks = slices.DeleteFunc(tracks, func(t *track) bool { return len(t.moments) == 0 })
	slices.SortFunc(tracks, func(a, b *track) int {
		return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.tid, b.tid), cmp.Compare(a.series, b.series))
	})

	_, last := p.Timeline.Span()
	var first *track // of the thread, on which its waits are marked
	for _, t := range tracks {
		latest := p.Timeline.At(int(t.moments[len(t.moments)-1]))
		t.comm = p.Threads[p.Stacks.At(int(latest.Stack)).Thread].Comm
		if first == nil || first.pid != t.pid || first.tid != t.tid {
			first = t
		}
		if p.Series[t.series].Derived {
			timed, _ := slices.BinarySearchFunc(t.moments, last+1, func(i uint32, time uint64) int {
				return cmp.Compare(p.Timeline.At(int(i)).Time, time)
			})
			first.waits = t.moments[:timed]
		}
	}
	return tracks
}

// processNames names each process after its main thread, or else its first.
func processNames(tracks []*track) map[int32]string {
	names := map[int32]string{}
	for _, t := range tracks {
		if _, named := names[t.pid]; !named || t.tid == t.pid && t.series == 0 {
			names[t.pid] = t.comm
		}
	}
	return names
}

func (e *encoder) track(t *track, process string) {
	series := &e.Series[t.series]
	name, tid := t.comm, strconv.Itoa(int(t.tid))
	if t.series > 0 {
		name += " (" + series.Name + ")"
		tid = fmt.Sprintf(`"%d.%d"`, t.tid, t.series)
	}
	e.text(fmt.Sprintf(`{"name":%s,"processName":%s,"pid":"%d","tid":%s,"isMainThread":%t,`,
		quoted(name), quoted(process), t.pid, tid, t.pid == t.tid && t.series == 0))
	e.text(`"processType":"default","processStartupTime":0,"processShutdownTime":null,"registerTime":0,"unregisterTime":null,"pausedRanges":[]`)
	e.samples(t, series)
	e.markers(t.waits)
	e.text("}")
}

func (e *encoder) samples(t *track, series *model.Series) {
	at := func(row int) model.Moment { return e.Timeline.At(int(t.moments[row])) }
	weight := func(b []byte, row int) []byte { return strconv.AppendInt(b, at(row).Weight, 10) }
	columns := []column{
		numbers("stack", func(row int) int { return int(e.tree.leaves[at(row).Stack]) }),
		{"time", func(b []byte, row int) []byte { return e.appendTime(b, at(row).Time) }},
		{"weight", weight},
	}
	weightType := "samples"
	if series.Unit == "nanoseconds" {
		weightType = "tracing-ms"
		columns[2].cell = func(b []byte, row int) []byte { return appendMilliseconds(b, uint64(at(row).Weight)) }
		if !series.Derived { // without it, a thread is drawn as busy from each sample to the next
			columns = append(columns, column{"threadCPUDelta", weight})
		}
	}
	e.openTable("samples", len(t.moments), columns...)
	e.text(`,"weightType":"` + weightType + `"}`)
}

// markers shows each wait as an interval, with the stack on which it began.
func (e *encoder) markers(waits []uint32) {
	const interval = "1"
	at := func(row int) model.Moment { return e.Timeline.At(int(waits[row])) }
	e.table("markers", len(waits),
		column{"startTime", func(b []byte, row int) []byte { return e.appendTime(b, at(row).Time) }},
		column{"endTime", func(b []byte, row int) []byte { return e.appendTime(b, at(row).Time+uint64(at(row).Weight)) }},
		column{"data", func(b []byte, row int) []byte {
			b = append(b, `{"type":"Wait","cause":{"stack":`...)
			return append(appendOptional(b, int(e.tree.leaves[at(row).Stack])), "}}"...)
		}},
		constant("name", strconv.Itoa(int(e.waitName))), constant("category", strconv.Itoa(waitCategory)), constant("phase", interval),
	)
}

// appendTime appends a time from the start. What has no time is put at the end.
func (e *encoder) appendTime(b []byte, time uint64) []byte {
	return appendMilliseconds(b, min(max(time, e.first), e.last)-e.first)
}
