package filter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/perfunwind/perfunwind/internal/base/text"
)

// NothingMatched returns the error for filters that left no sample. It says what each could have matched.
func (f *Filter) NothingMatched() error {
	pids, tids, comms := map[string]int64{}, map[string]int64{}, map[string]int64{}
	cgroups, binaries := map[string]int64{}, map[string]int64{}
	for _, state := range f.byThread {
		if t := state.thread; t != nil {
			pids[strconv.Itoa(int(t.PID))] += state.offered
			tids[fmt.Sprintf("%d (%s)", t.TID, t.Comm)] += state.offered
			comms[t.Comm] += state.offered
			cgroups[t.Cgroup] += state.offered
		}
	}
	delete(cgroups, "")
	for file, state := range f.binaries {
		binaries[namesOf(file)[0]] += state.offered
	}
	times := fmt.Sprintf("%s to %s", seconds(min(f.earliest, f.latest)), seconds(f.latest))
	if f.NeedsStart() {
		times = "+0 to +" + seconds(f.longest)
	}
	cpus := map[string]int64{}
	for cpu, n := range f.cpusSeen {
		cpus[strconv.Itoa(int(cpu))] = n
		if cpu < 0 {
			cpus = map[string]int64{"none: record with --sample-cpu or -a": n}
			break
		}
	}
	message := "no sample matches the filters"
	for _, part := range []struct{ flag, value, there string }{
		{"pid", f.spec.PID, commonest(pids)},
		{"tid", f.spec.TID, commonest(tids)},
		{"comm", f.spec.Comm, commonest(comms)},
		{"cpu", f.spec.CPU, commonest(cpus)},
		{"event", f.spec.Event, text.Some(f.eventsSeen, 20)},
		{"time", f.spec.Time, times},
		{"dsos", f.spec.DSO, commonest(binaries)},
		{"cgroup", f.spec.Cgroup, cmp.Or(commonest(cgroups), "none: record with --all-cgroups")},
	} {
		if part.value != "" {
			message += "\n  " + text.Plain(fmt.Sprintf("--%s %s: the recording has %s", part.flag, part.value, cmp.Or(part.there, "none")))
		}
	}
	return errors.New(message)
}

func seconds(ns uint64) string { return fmt.Sprintf("%d.%06d", ns/1e9, ns%1e9/1e3) }

func commonest(counts map[string]int64) string {
	names := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	return text.Some(names, 10)
}
