package perfdata

import (
	"container/heap"
	"encoding/binary"
	"math"
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/prefetch"
)

// A run is records that lie side by side and are in time order. perf writes one CPU's
// buffer after another, so runs are long, and a record that waits takes no memory of ours.
type run struct {
	data        []byte // with the capacity of all that follows in its file or buffer
	first, last uint64 // times
	count       int
}

// extend appends another run, and reports false if the two are not one.
func (r *run) extend(next run) bool {
	n := len(r.data)
	if next.first < r.last || cap(r.data)-n < len(next.data) || &r.data[:n+1][n] != &next.data[0] {
		return false
	}
	r.data = r.data[:n+len(next.data)]
	r.last = next.last
	r.count += next.count
	return true
}

// A stage is the runs that were read until more records could go out, and up to which time they then may.
type stage struct {
	runs     []run
	number   int
	earliest uint64
	limit    uint64
}

// has reports whether a record is no later than a time.
func (s *stage) has(time uint64) bool { return len(s.runs) > 0 && s.earliest <= time }

// A queue merges runs into time order, and keeps file order among equal times.
// A stage joins the merge only when the one before is used up, so reading early changes no order.
type queue struct {
	open    stage   // being read
	closed  []stage // oldest first
	merging runHeap
	limit   uint64 // of the stage that joined last
	serial  uint64
	count   int // of all records
}

func (q *queue) add(r run) {
	q.count += r.count
	s := &q.open
	n := len(s.runs)
	if n > 0 && s.runs[n-1].extend(r) {
		return
	}
	if n == 0 || r.first < s.earliest {
		s.earliest = r.first
	}
	s.runs = append(s.runs, r)
}

// allow lets the records up to a time go out, which closes the stage if that is news.
func (q *queue) allow(limit uint64) {
	if limit > q.open.limit || q.open.has(q.open.limit) {
		q.open.limit = max(q.open.limit, limit)
		q.closed = append(q.closed, q.open)
		q.open = stage{number: q.open.number + 1, limit: q.open.limit}
	}
}

// ready reports whether a record may go out.
func (q *queue) ready() bool {
	for !q.merges(q.limit) {
		if len(q.closed) == 0 {
			return false
		}
		for _, r := range q.closed[0].runs {
			q.serial++
			heap.Push(&q.merging, &mergingRun{r, q.serial})
		}
		q.limit = q.closed[0].limit
		q.closed[0] = stage{}
		q.closed = q.closed[1:]
	}
	return true
}

func (q *queue) merges(time uint64) bool { return len(q.merging) > 0 && q.merging[0].first <= time }

// mayHold reports whether a record of a span may still be waiting.
// A stage that began after the span has none, however early its records are.
func (q *queue) mayHold(s *span) bool {
	holds := func(st stage) bool { return st.number <= s.stage && st.has(s.latest) }
	return q.merges(s.latest) || holds(q.open) || slices.ContainsFunc(q.closed, holds)
}

// pop removes the first record, which must be ready, and returns it with its header.
func (q *queue) pop(h *Header) []byte {
	r := q.merging[0]
	// Sizes were checked once, but a mapped file can be written to.
	size := min(max(recordSize(r.data), recordHeaderSize), len(r.data))
	record := r.data[:size:size]
	prefetchAfter(r.data, size)
	r.data = r.data[size:]
	r.count--
	q.count--
	if r.count == 0 || len(r.data) < recordHeaderSize {
		q.count -= r.count
		heap.Pop(&q.merging)
		return record
	}
	next := r.data[:min(max(recordSize(r.data), recordHeaderSize), len(r.data))]
	if after := r.data[len(next):]; len(next) >= longRecord { // the next pop reads it, and it may be no sample
		prefetch.Once(after[:min(len(after), 256)])
	}
	kind, body := recordType(next), next[recordHeaderSize:]
	r.first = min(h.orderOf(h.eventOf(kind, body), kind, body), r.last)
	if m := q.merging; len(m) > 1 && m.Less(1, 0) || len(m) > 2 && m.Less(2, 0) {
		heap.Fix(&q.merging, 0)
	}
	return record
}

func recordType(record []byte) RecordType { return RecordType(binary.LittleEndian.Uint16(record)) }
func recordMisc(record []byte) uint16     { return binary.LittleEndian.Uint16(record[4:]) }
func recordSize(record []byte) int        { return int(binary.LittleEndian.Uint16(record[6:])) }

// orderOf returns the time at which a record is to come out.
func (h *Header) orderOf(e *Event, kind RecordType, body []byte) uint64 {
	if h.Events[0].trailer.time < 0 { // where only samples have times, file order is all there is
		return 0
	}
	if kind == RecordSample {
		return timeAt(body, e.sample.time)
	}
	return timeAt(body[max(len(body)-e.trailer.size, 0):], e.trailer.time)
}

func timeAt(fields []byte, at int) uint64 {
	if time := fieldAt(fields, at, 0); time != math.MaxUint64 {
		return time
	}
	return 0
}

type mergingRun struct {
	run
	serial uint64
}

type runHeap []*mergingRun

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)   { *h = append(*h, r.(*mergingRun)) }

func (h runHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.first < b.first || a.first == b.first && a.serial < b.serial
}

func (h *runHeap) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return r
}
