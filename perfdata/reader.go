// Package perfdata reads Linux perf.data recordings as typed records in time order.
//
// It reads the file form, the pipe form and directories, from any perf version
// and on any host, whether compressed by "perf record -z", gzip or zstd.
// Records point into the mapped file or the stream's buffers: a stack is never
// copied, and a record's body is decoded only on request.
package perfdata

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

// What may wait for its turn. Past that, the oldest records go out without waiting longer.
const (
	maxWaitingRecords = 4 << 20
	maxWaitingChunks  = 256
	// Once perf has marked the end of a round, what waits is two fillings of its own buffers.
	maxRoundChunks = 2048
)

// A Reader returns the records of one recording in time order.
type Reader struct {
	Header

	streams   []*stream // those not yet finished
	files     []*mmap.File
	cleanup   []func()
	memory    memory
	queue     queue
	record    Record
	survey    atomic.Pointer[survey] // of the stream that is being read
	forced    uint64                 // records up to this time went out because too much was waiting
	owed      int                    // bytes that Refill has yet to read, or if negative, has read too many
	overtaken int64
	hasRounds bool
	started   bool // a sample has been read, and the header is final but for build ids
	clock     Clock
	damage    []Damage
	err       error

	done, total int64 // bytes
}

// Next returns the next record, or nil at the end: see Err and Damage then.
// The Record is valid until the next call. Its Body lasts longer: see Checkpoint.
func (r *Reader) Next() *Record {
	for !r.queue.ready() {
		if len(r.streams) == 0 {
			return nil
		}
		r.memory.settle(&r.queue)
		r.scan()
		if m := &r.memory; len(m.waiting) > 0 && r.isFull() {
			r.forced = max(r.forced, m.waiting[0].latest)
			r.queue.allow(r.forced)
		}
	}
	r.decode(&r.record, r.queue.pop(&r.Header))
	return &r.record
}

// Refill reads about n more bytes of records, and keeps them for Next, which alone would read
// a whole round of perf's at a time. A caller who refills what it took spreads that
// out, so that other goroutines always have records to work on.
func (r *Reader) Refill(n int) {
	r.owed = min(r.owed, 0) + n
	for r.owed > 0 && len(r.streams) > 0 && r.memory.hasRoom() && !r.isFull() {
		r.owed -= r.scan()
	}
}

// scan reads on in the stream that holds the others back, and returns how many bytes of records that gave.
func (r *Reader) scan() int {
	slowest := 0
	for i, s := range r.streams {
		if s.safe < r.streams[slowest].safe {
			slowest = i
		}
	}
	s := r.streams[slowest]
	before := s.outer.offset
	r.survey.Store(s.survey)
	size, more := s.scan()
	if !more {
		r.streams = append(r.streams[:slowest], r.streams[slowest+1:]...)
	}
	r.done += s.outer.offset - before
	safe := uint64(math.MaxUint64)
	for _, s := range r.streams {
		safe = min(safe, s.safe)
	}
	r.queue.allow(safe)
	return size
}

func (r *Reader) isFull() bool {
	return r.queue.count >= maxWaitingRecords || r.memory.chunks >= maxRoundChunks || r.memory.chunks >= maxWaitingChunks && !r.hasRounds
}

// Overtaken counts the records other than samples that came out after later ones, because too much was waiting.
func (r *Reader) Overtaken() int64 { return r.overtaken }

// Checkpoint returns a function to call, from any goroutine, once no record
// returned so far is in use. That keeps memory bounded. Without checkpoints,
// every Body stays valid until Close.
func (r *Reader) Checkpoint() (release func()) {
	m := &r.memory
	m.reuse = true
	m.settle(&r.queue)
	spent := m.spent
	m.spent = nil
	return func() { m.release(spent) }
}

// CheckpointDue reports whether much memory is waiting for the next Checkpoint.
// That can happen after few records, where they lie among data that is skipped.
func (r *Reader) CheckpointDue() bool { return len(r.memory.spent) >= 8 }

// Progress returns how many bytes have been read, and how many there are, or 0 for a stream.
func (r *Reader) Progress() (done, total int64) { return r.done, r.total }

// Clock returns what converts cycle counts to record times, as far as it has been read.
func (r *Reader) Clock() Clock { return r.clock }

// Err returns the failure that ended reading, if any. Damage is not a failure.
func (r *Reader) Err() error { return r.err }

// Damage says where a recording that is unfinished, cut short or damaged
// stopped making sense. All whole records before that were returned.
func (r *Reader) Damage() []Damage { return r.damage }

// Close releases the recording's files. No record may be used afterwards.
func (r *Reader) Close() {
	r.survey.Store(nil)
	r.memory.chores = nil
	r.memory.forget()
	for _, f := range r.files {
		f.Close()
	}
	for _, f := range r.cleanup {
		f()
	}
	r.streams, r.queue, r.files, r.cleanup = nil, queue{}, nil, nil
}

// Damage is a place where reading had to stop.
type Damage struct {
	File    string // within a directory; otherwise ""
	Offset  int64
	Left    int64 // bytes from there on that could not be read
	Problem string
}

// String describes the damage in one line.
func (d Damage) String() string {
	where := fmt.Sprintf("byte %d", d.Offset)
	if d.File != "" {
		where += " of " + d.File
	}
	return fmt.Sprintf("%s; stopped at %s with %d bytes left unread", d.Problem, where, d.Left)
}

// A Clock converts a CPU's cycle counts to record times.
type Clock struct {
	shift, mult, zero uint64
}

// Time converts a cycle count. It reports false if the recording does not say how.
func (c Clock) Time(cycles uint64) (uint64, bool) {
	whole, part := cycles>>c.shift, cycles&(1<<c.shift-1)
	return c.zero + whole*c.mult + part*c.mult>>c.shift, c.mult != 0
}
