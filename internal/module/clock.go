package module

import (
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/internal/clock"
	"github.com/perfunwind/perfunwind/perfdata"
)

// wallTime returns the earliest and the latest wall-clock time that a record's time can stand for.
// earliest is zero if nothing bounds it.
func (r *Recording) wallTime(t uint64) (earliest, latest time.Time) {
	h := &r.reader.Header
	c := clock.Clock{
		Zero: h.Boot, Local: h.Hostname != "" && !r.isForeign(), Written: r.written, Last: h.LastSample,
		Monotonic: slices.ContainsFunc(h.Events, func(e *perfdata.Event) bool { return e.NamedClock }),
	}
	return c.Bounds(t)
}
