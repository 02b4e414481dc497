package replay

import "github.com/perfunwind/perfunwind/perfdata"

// A Delta is how far an event's counter has moved since it was last read.
type Delta struct {
	Event  *perfdata.Event
	Amount uint64
}

// Counters serves leader sampling, where one event's sample reads the running
// totals of its whole group. Each that has moved has a sample of that weight.
//
// That is right only if the reading before is in the recording too. After a gap, all that was
// counted meanwhile would go to one stack. The sample then weighs its own period, and the
// group's other events get nothing, since their share of that period is not known.
type Counters struct {
	// StartsLate says that the counters may have run before the recording's first sample.
	StartsLate bool
	// Sparse says that any sample may follow a gap.
	Sparse bool

	last   map[int32]map[uint64]reading // by thread, which is 0 for counters that are not inherited, and then by id
	losses int                          // how often records were lost
}

type reading struct {
	total  uint64
	losses int
}

// Resume takes over the last readings of the recording before, of which this one may be the next piece.
func (c *Counters) Resume(before *Counters) {
	c.last, before.last = before.last, nil
	c.losses = before.losses + 1 // there may be pieces missing between the two
}

// read returns the deltas of a sample that has counters. eventOf gives an id's event, or nil.
func (c *Counters) read(r *perfdata.Record, s *perfdata.Sample, eventOf func(uint64) *perfdata.Event) []Delta {
	last := c.readingsOf(r)
	var restarted, gap bool
	for id, total := range s.Counters() {
		if eventOf(id) != r.Event {
			continue
		}
		before, known := last[id]
		// A new thread has an old id, or the piece before is not an earlier one.
		restarted = total < before.total || total == before.total && before.losses != c.losses
		if restarted {
			before, known = reading{}, false
		}
		gap = c.followsGap(r.Event, total-before.total, s.Period, known, before.losses)
	}
	deltas := make([]Delta, 0, 2)
	for id, total := range s.Counters() {
		e := eventOf(id)
		if e == nil {
			continue
		}
		moved := total
		if before := last[id].total; !restarted && before <= total {
			moved -= before
		}
		last[id] = reading{total, c.losses}
		switch {
		case gap && e == r.Event:
			deltas = append(deltas, Delta{e, s.Period})
		case !gap && moved > 0:
			deltas = append(deltas, Delta{e, moved})
		}
	}
	return deltas
}

// followsGap reports whether samples are missing before one whose leader has moved so far. A late
// timer or a changing frequency also moves it by more than a period, so that alone is no proof.
func (c *Counters) followsGap(leader *perfdata.Event, moved, period uint64, known bool, losses int) bool {
	if c.Sparse || losses != c.losses || !known && c.StartsLate {
		return moved > period+period/2
	}
	const farTooMany = 32 // periods before a first sample
	// A frequency starts at a period of 1, which the first sample overshoots by far.
	settled := leader.Period > 0 || period > 1
	return !known && settled && moved/farTooMany > period
}

func (c *Counters) readingsOf(r *perfdata.Record) map[uint64]reading {
	var tid int32
	if r.Event.Inherit {
		tid = r.TID
	}
	if c.last == nil {
		c.last = map[int32]map[uint64]reading{}
	}
	if c.last[tid] == nil {
		c.last[tid] = map[uint64]reading{}
	}
	return c.last[tid]
}

// forked forgets the thread that had a new thread's id.
func (c *Counters) forked(r *perfdata.Record) {
	if task, ok := r.Task(); ok && !task.Synthetic && task.TID != 0 {
		delete(c.last, task.TID)
	}
}
