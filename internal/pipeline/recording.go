package pipeline

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/perfdata"
)

// A Header is what is known of a recording before its samples.
type Header struct {
	*perfdata.Header
	Name  string      // its path, or "stdin"
	Kinds []EventKind // by event index
	// Switches says that the stream has context switches and exits among its samples.
	Switches bool
}

// A Recording describes a recording that has been read. It holds no file open.
type Recording struct {
	Header
	Stream bool // it cannot be read again

	Samples int64 // how many were numbered
	Span    Span  // of what the filter took

	Lost      int64 // samples that perf lost
	Overtaken int64 // records that came too late to be put in order
	Damage    []perfdata.Damage
	// Unplaced is the time in closing totals of waits that a filter by time or CPU had to leave out.
	Unplaced time.Duration
	// EnoughCopy is a size of copy that would have held the stacks that outran theirs, or 0.
	EnoughCopy uint64
	// Tail is set if the stream had Switches.
	Tail Tail

	written time.Time // when the file was last written, or zero
	latest  uint64    // the time of its last record
}

// A Tail is what tells how long a wait lasted whose end is not in the recording.
type Tail struct {
	End    uint64   // the latest time at which perf is known to have been recording
	Losses []uint64 // the times at which perf noted that it had lost records
	// AllCPUs says that a thread that woke would have been seen to, on whichever CPU.
	AllCPUs bool
}

// A Span is the time from a first moment to a last. The zero value is empty.
type Span struct {
	first, last uint64
	some        bool
}

// Cover widens the span to take in the time from first to last.
func (s *Span) Cover(first, last uint64) {
	if !s.some {
		*s = Span{first, last, true}
	}
	s.first = min(s.first, first)
	s.last = max(s.last, last)
}

// Union returns the least span that covers both.
func (s Span) Union(other Span) Span {
	if other.some {
		s.Cover(other.first, other.last)
	}
	return s
}

// Bounds returns the span's ends, unless it is empty.
func (s Span) Bounds() (first, last uint64, ok bool) { return s.first, s.last, s.some }

// Duration returns the span's length.
func (s Span) Duration() time.Duration { return time.Duration(s.last - s.first) }

// Start returns when the recording's Span began, or the zero time.
// Unless perf recorded its clock, that is reckoned back from when the file was last written.
func (r *Recording) Start() time.Time {
	span := r.Span
	switch {
	case !span.some:
		return r.written
	case !r.Boot.IsZero():
		return r.Boot.Add(time.Duration(span.first))
	case !r.written.IsZero():
		return r.written.Add(-time.Duration(max(r.latest, span.last) - span.first))
	}
	// A stream is most likely live, and perf's clock starts at about the time of boot.
	stat, _ := os.ReadFile("/proc/stat")
	_, rest, _ := strings.Cut(string(stat), "\nbtime ")
	var boot int64
	if _, err := fmt.Sscan(rest, &boot); err == nil && time.Since(time.Unix(boot, int64(r.latest))).Abs() < time.Hour {
		return time.Unix(boot, int64(span.first))
	}
	return time.Time{}
}
