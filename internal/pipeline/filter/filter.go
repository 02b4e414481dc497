// Package filter chooses samples before they are unwound, with the spellings of perf report.
package filter

import (
	"fmt"
	"iter"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Spec is the filters as a user writes them. An empty one takes everything.
type Spec struct {
	PID, TID, Comm, CPU, Event, Time, DSO, Cgroup string
}

// A Filter chooses samples, and remembers what it was offered so that it can say so.
type Filter struct {
	spec                         Spec
	pids, tids, cpus             spans
	comms, events, dsos, cgroups []string
	times                        spans // of the recording being read, made from one of these:
	stretches                    []stretch
	shares                       []share
	start                        uint64

	byThread         []threadState           // by id
	binaries         map[string]*binaryState // by path
	cpusSeen         map[int32]int64
	eventsSeen       []string
	earliest, latest uint64
	longest          uint64 // from a recording's start to its end
}

type threadState struct {
	thread  *space.Thread
	wanted  bool
	offered int64
}

// New parses the filters.
func New(spec Spec) (*Filter, error) {
	f := &Filter{
		spec: spec, comms: words(spec.Comm), events: SplitEvents(spec.Event), dsos: words(spec.DSO), cgroups: words(spec.Cgroup),
		binaries: map[string]*binaryState{}, cpusSeen: map[int32]int64{}, earliest: math.MaxUint64,
	}
	var pidErr, tidErr, cpuErr, timeErr error
	f.pids, pidErr = parseNumbers(spec.PID)
	f.tids, tidErr = parseNumbers(spec.TID)
	f.cpus, cpuErr = parseNumbers(spec.CPU)
	if strings.Contains(spec.Time, "%") {
		f.shares, timeErr = parseShares(spec.Time)
	} else {
		f.stretches, timeErr = parseTimes(spec.Time)
		f.SetStart(0)
	}
	for _, flag := range []struct {
		name, value string
		err         error
	}{
		{"pid", spec.PID, pidErr}, {"tid", spec.TID, tidErr}, {"cpu", spec.CPU, cpuErr}, {"time", spec.Time, timeErr},
		{"comm", spec.Comm, nil}, {"event", spec.Event, nil}, {"dsos", spec.DSO, nil}, {"cgroup", spec.Cgroup, nil},
	} {
		if flag.value != "" && words(flag.value) == nil {
			return nil, fmt.Errorf("--%s: the list is empty", flag.name)
		}
		if flag.err != nil {
			return nil, fmt.Errorf("--%s: %w", flag.name, flag.err)
		}
	}
	return f, nil
}

// SplitEvents splits at commas, but for those among an event's terms, as in
// "cpu/event=1,umask=2/", and those in the brackets that hold its filter or cgroup.
func SplitEvents(list string) []string {
	var (
		out          []string
		start, depth int
		inTerms      bool
	)
	take := func(end int) {
		if event := strings.TrimSpace(list[start:end]); event != "" {
			out = append(out, event)
		}
		start = end + 1
	}
	for i, c := range list {
		switch {
		case c == '[':
			depth++
		case c == ']':
			depth = max(depth-1, 0)
		case c == '/' && depth == 0:
			inTerms = !inTerms
		case c == ',' && depth == 0 && !inTerms:
			take(i)
		}
	}
	take(len(list))
	return out
}

// Active reports whether any filter is set.
func (f *Filter) Active() bool { return f.spec != Spec{} }

// NeedsSpan reports whether SetSpan must be called for each recording.
func (f *Filter) NeedsSpan() bool { return f.shares != nil }

// SetSpan gives the times of a recording's first and last samples, of which percentages are taken.
func (f *Filter) SetSpan(first, last uint64) {
	f.times = nil
	for _, s := range f.shares {
		f.times = append(f.times, s.of(first, max(first, last)))
	}
	f.times.sort()
}

// Parts yields the start and the end of each part of a stretch of time that the filter takes, in order.
func (f *Filter) Parts(from, to uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(first, last uint64) bool) {
		if f.times == nil {
			yield(from, to)
			return
		}
		next := from
		for _, s := range f.times {
			first, last := max(next, s.first), min(to, s.last)
			if first >= last {
				continue
			}
			if !yield(first, last) {
				return
			}
			next = last // spans may overlap
		}
	}
}

// Within returns how much of a stretch of time the filter takes.
func (f *Filter) Within(from, to uint64) (taken uint64) {
	for first, last := range f.Parts(from, to) {
		taken += last - first
	}
	return taken
}

// HasTime reports whether the filter takes what happened at a time.
func (f *Filter) HasTime(time uint64) bool { return f.times.has(time) }

// HasCPU reports whether the filter takes what happened on a CPU.
func (f *Filter) HasCPU(cpu int32) bool { return f.cpus.has(uint64(cpu)) }

// ByCPU reports whether the filter chooses CPUs.
func (f *Filter) ByCPU() bool { return f.cpus != nil }

// Event reports whether an event that goes by any of the names is wanted. The first is the one to show.
func (f *Filter) Event(names ...string) bool {
	if !slices.Contains(f.eventsSeen, names[0]) && names[0] != "dummy" {
		f.eventsSeen = append(f.eventsSeen, names[0])
	}
	return f.events == nil || slices.ContainsFunc(names, func(name string) bool { return slices.Contains(f.events, name) })
}

// HasThread reports whether the filter takes a record's thread, and remembers the record for NothingMatched.
func (f *Filter) HasThread(r *perfdata.Record, t *space.Thread) bool {
	if int(t.ID) >= len(f.byThread) {
		f.byThread = append(f.byThread, make([]threadState, int(t.ID)+1-len(f.byThread))...)
	}
	state := &f.byThread[t.ID]
	if state.thread == nil {
		state.thread = t
		state.wanted = f.pids.has(uint64(t.PID)) && f.tids.has(uint64(t.TID)) && (f.comms == nil || slices.Contains(f.comms, t.Comm)) &&
			f.hasCgroup(t.Cgroup)
	}
	state.offered++
	if r.Time < perfdata.FalseTimes {
		f.earliest = min(f.earliest, r.Time)
		f.latest = max(f.latest, r.Time)
		f.longest = max(f.longest, r.Time-min(f.start, r.Time))
	}
	if f.cpus != nil {
		f.cpusSeen[r.CPU]++
	}
	return state.wanted
}

// hasCgroup takes the cgroups below one that was named too, as perf record -G does.
func (f *Filter) hasCgroup(cgroup string) bool {
	return f.cgroups == nil || cgroup != "" && slices.ContainsFunc(f.cgroups, func(named string) bool {
		top := path.Join("/", named)
		return cgroup == named || cgroup == top || top == "/" || strings.HasPrefix(cgroup, top+"/")
	})
}
