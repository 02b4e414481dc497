// Package clock relates the times in a recording to the wall clock, which dates files.
package clock

import "time"

// A Clock bounds when a recording's records were written.
type Clock struct {
	// Zero is when record times were zero, if the recording says.
	Zero time.Time
	// Local says that the recording may be of this machine, in this boot or an earlier one.
	Local bool
	// Monotonic says that times are those of CLOCK_MONOTONIC, and not of the scheduler's clock.
	Monotonic bool
	// Written is when the recording's file was last written. A copy has a later time, and a stream none.
	Written time.Time
	// Created is when that file was made, if its file system says.
	Created time.Time
	// First and Last are the times of the samples, or 0 if they are not known yet.
	First, Last uint64
}

// closing is longer than perf takes to finish a file after its last sample.
const closing = 15 * time.Minute

// Bounds returns the earliest and the latest wall-clock time that a record's time can stand for.
// earliest is zero if nothing bounds it.
func (c *Clock) Bounds(t uint64) (earliest, latest time.Time) {
	if !c.Zero.IsZero() {
		at, slack := c.Zero.Add(time.Duration(t)), 2*time.Millisecond
		return at.Add(-slack), at.Add(slack)
	}
	latest = c.Written
	if latest.IsZero() {
		latest = time.Now()
	}
	if t <= c.Last && c.Last < 1<<62 {
		latest = latest.Add(-time.Duration(c.Last - t))
	}
	if !c.Local {
		return time.Time{}, latest
	}
	// If the recording is of an earlier boot, or the machine has slept since, this is too late, and so still a bound.
	at, slack := here(t, c.Monotonic)
	if late := latest.Sub(at); late > -slack && late < closing {
		earliest = at.Add(-slack)
	}
	if at = at.Add(slack); at.Before(latest) {
		latest = at
	}
	return earliest, latest
}

// After reports whether a wall-clock time is surely later than a record's.
func (c *Clock) After(when time.Time, t uint64) bool {
	// Measuring the scheduler's clock can take milliseconds, and most files are plainly older than a recording.
	isOriginal := c.Last > c.First && !c.Written.IsZero() && c.Written.Sub(c.Created) >= time.Duration(c.Last-c.First)
	if isOriginal && when.Before(c.Created) {
		return false
	}
	if c.Local && c.Zero.IsZero() {
		at, slack := here(t, true)
		if when.Before(at.Add(-slack-closing)) && (c.Written.IsZero() || at.Before(c.Written.Add(closing))) {
			return false
		}
	}
	_, latest := c.Bounds(t)
	return when.After(latest)
}

// End returns a time by which perf had not finished with the recording, and as late a one as is known.
func (c *Clock) End() time.Time {
	if c.Last == 0 {
		return c.Written
	}
	// A file that is much newer than its last sample may be a copy.
	if _, last := c.Bounds(c.Last); c.Written.IsZero() || c.Written.Sub(last) > 2*time.Second {
		return last
	}
	return c.Written
}

// here returns when this machine's clock showed t, and how far off that can be.
func here(t uint64, monotonic bool) (at time.Time, slack time.Duration) {
	const drift = 5000 // NTP changes the wall clock's pace by less than one part in this
	zero, exact := zeroOf(monotonic)
	at = zero.Add(time.Duration(t))
	if exact {
		return at, 2*time.Millisecond + time.Since(at).Abs()/drift
	}
	return at, 5*time.Second + time.Since(zero)/drift
}
