package replay

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/perfdata"
)

type batch[T any] struct {
	items   []Item
	out     T
	serial  int
	release func()
}

type run[T any] struct {
	source  *Source
	collect func([]Item, *T)
	room    chan struct{} // bounds the batches in use, and so how far workers run ahead of a slow one
	free    sync.Pool     // of batches, which it tends to keep in one CPU's cache

	reading sync.Mutex
	read    int // batches so far
	ended   bool

	handing    sync.Mutex
	done       map[int]*batch[T]
	collected  int
	collecting bool
}

// Run plays a source to the given number of workers. Each gets its function
// from newWorker, and that fills in a T for each batch; Ts are reused. collect
// sees one batch at a time, in order, so what it builds does not depend on jobs.
func Run[T any](ctx context.Context, source *Source, jobs int, newWorker func() func([]Item, *T), collect func([]Item, *T)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run[T]{source: source, collect: collect, room: make(chan struct{}, jobs+2), done: map[int]*batch[T]{}}
	r.free.New = func() any { return new(batch[T]) }
	if slices.ContainsFunc(source.Reader.Events, (*perfdata.Event).IsOffCPU) {
		source.owners = owners{}
	}
	source.Reader.Checkpoint()
	_ = work.Each(jobs, jobs, func(int) { // the guard inside has the errors
		if err := work.Catch(func() error { r.work(ctx, newWorker()); return nil }); err != nil {
			cancel(err)
		}
	})
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return cmp.Or(source.Tracker.Err(), source.Reader.Err())
}

func (r *run[T]) work(ctx context.Context, walk func([]Item, *T)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case r.room <- struct{}{}:
			b := r.free.Get().(*batch[T])
			if !r.fill(b) {
				<-r.room
				return
			}
			walk(b.items, &b.out)
			r.handIn(b)
			for r.source.Reader.ReadAhead() { // so that the next turn at reading is short
			}
		}
	}
}

func (r *run[T]) fill(b *batch[T]) bool {
	r.awaitTurn()
	defer r.reading.Unlock()
	if r.ended {
		return false
	}
	r.ended = true // and stays so if reading faults
	items, more := r.source.read(b.items[:0], min(max(allBatchBytes/cap(r.room), minBatchBytes), maxBatchBytes))
	r.source.number(items)
	b.items = items
	b.serial = r.read
	b.release = r.source.Reader.Checkpoint()
	r.read++
	r.ended = !more
	if r.source.Progress != nil {
		r.source.Progress(r.source.Reader.Progress())
	}
	return true
}

// awaitTurn locks reading. Until then it helps the worker who reads, if that is possible.
func (r *run[T]) awaitTurn() {
	const patience = 300 * time.Microsecond // in which that worker makes room for more help
	var helped time.Time
	for !r.reading.TryLock() {
		switch {
		case r.source.Reader.ReadAhead():
			helped = time.Now()
		case time.Since(helped) < patience:
			runtime.Gosched()
		default:
			r.reading.Lock()
			return
		}
	}
}

// handIn leaves a batch for its turn. Unless another worker is at it, it then collects all whose turn has come.
func (r *run[T]) handIn(b *batch[T]) {
	r.handing.Lock()
	r.done[b.serial] = b
	for !r.collecting && r.done[r.collected] != nil {
		b = r.done[r.collected]
		delete(r.done, r.collected)
		r.collecting = true
		r.handing.Unlock()

		r.collect(b.items, &b.out)

		r.handing.Lock()
		r.collecting = false
		r.collected++
		r.handing.Unlock()

		b.release() // a system call, which need not hold up the next batch
		r.free.Put(b)
		<-r.room
		r.handing.Lock()
	}
	r.handing.Unlock()
}
