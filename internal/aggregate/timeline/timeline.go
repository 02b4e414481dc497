// Package timeline keeps when each sample was taken, and when each wait began.
package timeline

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/chunked"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Moment is a sample of one event, or a wait. It takes 24 bytes.
type Moment struct {
	Time   uint64 // in nanoseconds
	Weight int64  // for a wait off the CPU its length, and Time is its start
	Stack  uint32 // an id in the table of stacks, whose key has the thread and the series
	CPU    int32  // -1 if unknown
}

// A Timeline is the moments of one or more recordings. The zero value is empty.
// It is filled by Add and Cover, and can be read after Finish.
//
// Its times are those that perf recorded, except that long pauses between recordings are cut out.
type Timeline struct {
	moments chunked.List[Moment]
	timed   int    // how many of them have a real time
	spans   []span // of the recordings; after Finish, in order and apart
}

// A span is a stretch of recorded time.
type span struct {
	first, last uint64
	cut         uint64 // how much has been cut out before it
}

// longestPause is what is left of the time between two recordings, which may have been made days apart.
const longestPause = uint64(100 * time.Millisecond)

// Add adds a moment, in any order.
func (t *Timeline) Add(m Moment) { t.moments.Append(m) }

// Cover notes the times of a recording, which take in all its moments and the ends of its waits.
func (t *Timeline) Cover(first, last uint64) {
	t.spans = append(t.spans, span{first: first, last: last})
}

// Renumber follows the stacks into a new table. ids has their new ids, by their old ones.
func (t *Timeline) Renumber(ids []int) {
	for i := range t.moments.Len() {
		m := t.moments.At(i)
		m.Stack = uint32(ids[m.Stack])
	}
}

// Finish puts the moments in order, and the recordings on one axis.
func (t *Timeline) Finish() {
	if order := (byTime{&t.moments}); !sort.IsSorted(order) {
		sort.Stable(order) // in place, and quick on what is nearly in order
	}
	t.timed = sort.Search(t.moments.Len(), func(i int) bool { return t.At(i).Time >= perfdata.FalseTimes })
	t.joinSpans()
	if len(t.spans) < 2 {
		return
	}
	spans := t.spans
	for i := range t.timed {
		m := t.moments.At(i)
		for len(spans) > 1 && m.Time >= spans[1].first {
			spans = spans[1:]
		}
		m.Time -= spans[0].cut
	}
}

// joinSpans makes one span of recordings that overlap or follow closely, and works out the cuts between the rest.
func (t *Timeline) joinSpans() {
	slices.SortFunc(t.spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var joined []span
	for _, s := range t.spans {
		if len(joined) > 0 {
			before := &joined[len(joined)-1]
			if s.first <= before.last+longestPause {
				before.last = max(before.last, s.last)
				continue
			}
			s.cut = before.cut + s.first - before.last - longestPause
		}
		joined = append(joined, s)
	}
	t.spans = joined
}

// Span returns where the axis starts and ends. Both are 0 if no sample has a time.
func (t *Timeline) Span() (first, last uint64) {
	if len(t.spans) == 0 {
		return 0, 0
	}
	end := t.spans[len(t.spans)-1]
	return t.spans[0].first, end.last - end.cut
}

// Recorded returns the time that perf recorded for a time on the axis, which is what --time takes.
func (t *Timeline) Recorded(at uint64) uint64 {
	after := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].first-t.spans[i].cut > at })
	if after == 0 || at >= perfdata.FalseTimes {
		return at
	}
	return at + t.spans[after-1].cut
}

// All yields the moments that have a time, in its order.
func (t *Timeline) All() iter.Seq[Moment] {
	return func(yield func(Moment) bool) {
		for i := range t.timed {
			if !yield(t.At(i)) {
				return
			}
		}
	}
}

// Len returns the number of moments. Those that All yields come first. The rest are the closing
// totals of "perf record --off-cpu", whose waits may have been at any time, and whose Time is past the Span.
func (t *Timeline) Len() int { return t.moments.Len() }

// At returns the moment at an index below Len.
func (t *Timeline) At(i int) Moment { return *t.moments.At(i) }

type byTime struct{ *chunked.List[Moment] }

func (l byTime) Less(i, j int) bool { return l.At(i).Time < l.At(j).Time }
func (l byTime) Swap(i, j int)      { *l.At(i), *l.At(j) = *l.At(j), *l.At(i) }
