package tally

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// waits pairs each switch out with the next switch in. Switches have no stack:
// that comes from the sample of a switch event just before.
type waits struct {
	series   uint16
	isSwitch []bool // by event index
	threads  map[int32]*wait
}

type wait struct {
	thread *space.Thread
	sites  []uint32 // its stack before stitching
	key    stacks.Key
	frames []uint32
	hash   uint64
	// sampled says that the above are of the switch under way.
	sampled bool
	since   uint64 // 0 while the thread runs
	exited  uint64 // when, or 0
}

// A thread still runs for a moment after its exit record, and then leaves its CPU for good, which
// looks like blocking. A thread that has its id much later is another.
const exitTakesAtMost = uint64(5 * time.Second)

// watchWaits sets up the counting of time off the CPU, if the recording allows it.
func (c *counter) watchWaits() (err error) {
	r := c.recording
	if !r.HasSwitches() || !c.session.Filter.Event(session.OffCPU) {
		return nil
	}
	c.waits, r.Switches = &waits{threads: map[int32]*wait{}}, true
	for _, e := range r.Events {
		c.waits.isSwitch = append(c.waits.isSwitch, e.IsSwitch())
		r.Needed[e.Index] = r.Needed[e.Index] || e.IsSwitch()
	}
	c.waits.series, err = c.Tally.series(session.OffCPUKind, nil)
	return err
}

func (w *waits) of(tid int32) *wait {
	if w.threads[tid] == nil {
		w.threads[tid] = new(wait)
	}
	return w.threads[tid]
}

// leaving keeps the stack on which a thread is about to leave its CPU.
func (c *counter) leaving(it *replay.Item, sites []uint32) {
	w := c.waits.of(it.Thread.TID)
	c.endWait(w, 0) // its switch in was lost
	w.sites = append(w.sites[:0], sites...)
}

func (w *wait) setStack(key stacks.Key, frames []uint32, hash uint64) {
	w.key, w.hash = key, hash
	w.frames = append(w.frames[:0], frames...)
	w.sampled = true
}

func (c *counter) switched(it *replay.Item) {
	if it.Thread.TID <= 0 { // the idle task, or one that has gone
		return
	}
	w := c.waits.of(it.Thread.TID)
	switch out, preempted := it.Record.Switch(); {
	case it.Record.Type == perfdata.RecordExit:
		c.endWait(w, 0)
		w.exited = it.Record.Time
	case !out:
		c.endWait(w, it.Record.Time)
	case preempted || w.exited != 0 && it.Record.Time < w.exited+exitTakesAtMost: // it is not blocked
		w.sampled = false
	default:
		if !w.sampled || w.since != 0 { // or the sample is that of an earlier wait, whose switch in was lost
			*w = wait{key: stacks.Key{Thread: it.Thread.ID, End: frame.NoCallGraph}, hash: stacks.Hash(nil)}
		}
		w.thread, w.since = it.Thread, it.Record.Time
	}
}

// endWait counts the part of a wait that the filter takes, if the thread is in one.
func (c *counter) endWait(w *wait, now uint64) {
	if w.since != 0 && now > w.since {
		if length := c.recording.CountWait(w.since, now); length > 0 {
			c.addWait(w, time.Duration(length))
		}
	}
	w.since, w.sampled = 0, false
}

func (c *counter) addWait(w *wait, length time.Duration) {
	w.key.Series = c.waits.series
	c.add(w.key, w.frames, w.hash).Weight += int64(length)
	all := &c.recording.Waits
	all.Total += length
	if !w.sampled {
		all.Blind += length
	} else if w.key.End != frame.Root {
		all.Cut += length
	}
}

// endWaits counts the threads that were still blocked when the recording ended.
func (c *counter) endWaits() {
	r := c.recording
	if c.waits == nil || !r.SeesAllCPUs() {
		return
	}
	end := r.End()
	for _, tid := range slices.Sorted(maps.Keys(c.waits.threads)) {
		w := c.waits.threads[tid]
		if w.since == 0 {
			continue
		}
		if next, _ := slices.BinarySearch(r.Losses, w.since+1); next < len(r.Losses) {
			c.endWait(w, r.Losses[next]) // its waking may be among what was lost
			continue
		}
		until := max(end, w.since)
		if length := r.CountWait(w.since, until); length > 0 || c.session.Filter.HasTime(w.since) {
			c.addWait(w, time.Duration(length))
			r.Waits.Open = append(r.Waits.Open, session.OpenWait{Thread: w.thread, Length: time.Duration(until - w.since), Sites: w.sites})
		}
	}
	slices.SortStableFunc(r.Waits.Open, func(a, b session.OpenWait) int { return cmp.Compare(b.Length, a.Length) })
}

// nameOpenWaits says where each thread that was still blocked is.
func (t *Tally) nameOpenWaits(p *model.Profile) {
	for _, r := range t.session.Recordings {
		for i := range r.Waits.Open {
			r.Waits.Open[i].Where = blockedIn(p, r.Waits.Open[i].Sites)
		}
	}
}

// blockedIn names the call from one binary into the one that entered the kernel,
// as in "sleep < main". In a stack that has no such call, it names the innermost frames.
func blockedIn(p *model.Profile, sites []uint32) string {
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
