package tally

import (
	"maps"
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/replay"
	"github.com/perfunwind/perfunwind/internal/session"
	"github.com/perfunwind/perfunwind/internal/stacks"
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
	has := func(f func(*perfdata.Event) bool) bool { return slices.ContainsFunc(r.Events, f) }
	if !has(func(e *perfdata.Event) bool { return e.Switches }) || !has((*perfdata.Event).IsSwitch) ||
		has((*perfdata.Event).IsOffCPU) || !c.session.Filter.Event(session.OffCPU) {
		return nil
	}
	c.waits, r.Switches = &waits{threads: map[int32]*wait{}}, true
	for _, e := range r.Events {
		c.waits.isSwitch = append(c.waits.isSwitch, e.IsSwitch())
		r.Needed[e.Index] = r.Needed[e.Index] || e.IsSwitch()
	}
	c.waits.series, err = c.Tally.series(session.OffCPU, nil)
	return err
}

func (w *waits) of(tid int32) *wait {
	if w.threads[tid] == nil {
		w.threads[tid] = new(wait)
	}
	return w.threads[tid]
}

// leaving keeps the stack on which a thread is about to leave its CPU.
func (c *counter) leaving(it *replay.Item, key stacks.Key, frames []uint32, hash uint64) {
	w := c.waits.of(it.Thread.TID)
	c.endWait(w, 0) // its switch in was lost
	w.key, w.frames, w.hash, w.sampled = key, append(w.frames[:0], frames...), hash, true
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
		if c.recording.Waits++; !w.sampled {
			c.recording.BlindWaits++
			*w = wait{key: stacks.Key{Thread: it.Thread.ID, End: frame.NoCallGraph}, hash: stacks.Hash(nil)}
		}
		w.since = it.Record.Time
	}
}

func (c *counter) endWait(w *wait, now uint64) {
	if w.since != 0 && now > w.since {
		w.key.Series = c.waits.series
		c.add(w.key, w.frames, w.hash).Weight += int64(c.session.Filter.Within(w.since, now))
	}
	w.since, w.sampled = 0, false
}

// endWaits counts the threads that were still blocked when the recording ended.
func (c *counter) endWaits() {
	if c.waits != nil {
		for _, tid := range slices.Sorted(maps.Keys(c.waits.threads)) {
			c.endWait(c.waits.threads[tid], c.recording.Latest)
		}
	}
}
