package perfdata

import (
	"container/heap"
	"encoding/binary"
	"math"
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

// A queue merges runs into time order, and keeps file order among equal times.
type queue struct {
	merging runHeap
	serial  uint64
	// fresh has the runs that were added since the last admit. Reading early thus changes no order.
	fresh         []run
	earliestFresh uint64
	count         int // of records in both
}

func (q *queue) add(r run) {
	q.count += r.count
	n := len(q.fresh)
	if n > 0 && q.fresh[n-1].extend(r) {
		return
	}
	if n == 0 || r.first < q.earliestFresh {
		q.earliestFresh = r.first
	}
	q.fresh = append(q.fresh, r)
}

// admit lets the fresh runs take part in the merge.
func (q *queue) admit() {
	for _, r := range q.fresh {
		q.serial++
		heap.Push(&q.merging, &mergingRun{r, q.serial})
	}
	clear(q.fresh)
	q.fresh = q.fresh[:0]
}

// hasReady reports whether an admitted record is no later than limit.
func (q *queue) hasReady(limit uint64) bool { return len(q.merging) > 0 && q.merging[0].first <= limit }

// hasFresh reports whether a fresh record is no later than limit.
func (q *queue) hasFresh(limit uint64) bool { return len(q.fresh) > 0 && q.earliestFresh <= limit }

// pop removes the first admitted record, and returns it with its header.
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
