package session

import (
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Waits is what the summary tells of a recording's time off the CPU.
type Waits struct {
	// Total is the time that was counted from switch records. Blind is the part of it
	// for which no sample gave a stack, and Cut the part whose stack is incomplete.
	Total, Blind, Cut time.Duration
	// Unplaced is the time in closing totals that a filter by time or CPU had to leave out.
	Unplaced time.Duration
	// Open has the threads that were still blocked at the end, the longest first.
	Open []OpenWait
}

// An OpenWait is a wait that the recording does not see end.
type OpenWait struct {
	Thread *space.Thread
	Length time.Duration
	Sites  []uint32 // its stack
	Where  string   // the names of a few of those, once they have names
}

// HasSwitches reports whether time off the CPU is to be had from the recording's switch records.
func (r *Recording) HasSwitches() bool {
	has := func(f func(*perfdata.Event) bool) bool { return slices.ContainsFunc(r.Events, f) }
	return has(func(e *perfdata.Event) bool { return e.Switches }) && has((*perfdata.Event).IsSwitch) && !has((*perfdata.Event).IsOffCPU)
}

// SeesAllCPUs reports whether a thread that woke would have been seen to, on whichever CPU.
func (r *Recording) SeesAllCPUs() bool { return !r.command.someCPUs }

// CountWait returns how much of a wait the filter takes, and widens the recording's duration to cover that.
func (r *Recording) CountWait(from, to uint64) (taken uint64) {
	for first, last := range r.session.Filter.Parts(from, to) {
		taken += last - first
		r.waited.cover(first, last)
	}
	return taken
}
