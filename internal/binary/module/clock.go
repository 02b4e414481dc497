package module

import "time"

// wallTime returns the earliest and the latest wall-clock time that a record's time can stand for.
// earliest is zero if nothing bounds it.
func (r *Recording) wallTime(t uint64) (earliest, latest time.Time) { return r.wall.Bounds(t) }
