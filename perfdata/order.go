package perfdata

import (
	"container/heap"

	"github.com/perfunwind/perfunwind/internal/base/prefetch"
)

// A queue puts records in time order, and keeps file order among equal times.
//
// perf writes one CPU's buffer after another, so the records come as a few
// long runs that are each in order. The queue merges these.
type queue struct {
	runs  runHeap
	last  *run // the run that the next record may extend
	spare []*run
	count int
	made  uint64
}

type run struct {
	records []queued
	next    int
	serial  uint64
}

type queued struct {
	time   uint64
	record Record
}

// runLength keeps a run's memory small enough to reuse.
const runLength = 1024

// add makes room for a record that is to come out at the given time.
func (q *queue) add(time uint64) *Record {
	q.count++
	if r := q.last; r != nil && len(r.records) < runLength && r.records[len(r.records)-1].time <= time {
		r.records = append(r.records, queued{time: time})
		return &r.records[len(r.records)-1].record
	}
	var r *run
	if n := len(q.spare); n > 0 {
		r, q.spare = q.spare[n-1], q.spare[:n-1]
	} else {
		// Growing a run leaves garbage, and one that follows a full one is likely to fill too.
		if r = new(run); q.last != nil && len(q.last.records) == runLength {
			r.records = make([]queued, 0, runLength)
		}
	}
	q.made++
	*r = run{records: append(r.records[:0], queued{time: time}), serial: q.made}
	q.last = r
	heap.Push(&q.runs, r)
	return &r.records[0].record
}

// earliest returns the time of the first record, of which there must be one.
func (q *queue) earliest() uint64 { return q.runs[0].time() }

// pop removes the first record. It is valid until the next add.
func (q *queue) pop() *Record {
	r := q.runs[0]
	record := &r.records[r.next].record
	// Samples are left to workers, but others are decoded by the one who reads, and have long left the CPU's cache.
	if ahead := r.next + 4; ahead < len(r.records) && r.records[ahead].record.Type != RecordSample {
		prefetch.Once(r.records[ahead].record.Body)
	}
	r.next++
	q.count--
	switch h := q.runs; {
	case r.next == len(r.records):
		heap.Pop(&q.runs)
		q.spare = append(q.spare, r)
		if q.last == r {
			q.last = nil
		}
	case len(h) > 1 && h.Less(1, 0), len(h) > 2 && h.Less(2, 0):
		heap.Fix(&q.runs, 0)
	}
	return record
}

func (r *run) time() uint64 { return r.records[r.next].time }

type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)   { *h = append(*h, r.(*run)) }

func (h runHeap) Less(i, j int) bool {
	a, b := h[i].time(), h[j].time()
	return a < b || a == b && h[i].serial < h[j].serial
}

func (h *runHeap) Pop() any {
	r := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return r
}
