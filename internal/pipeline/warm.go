package pipeline

import (
	"cmp"
	"context"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/module"
)

// A warmer loads modules' names in the background, on at most jobs goroutines.
type warmer struct {
	ctx   context.Context
	jobs  int
	group sync.WaitGroup

	mu      sync.Mutex
	queue   []*module.Module
	running int
	bug     error
}

// add never blocks.
func (w *warmer) add(m *module.Module) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, m)
	if w.running < w.jobs {
		w.running++
		w.group.Go(w.drain)
	}
}

func (w *warmer) drain() {
	for m := w.next(nil); m != nil; {
		m = w.next(work.Catch(func() error {
			m.Warm()
			return nil
		}))
	}
}

// next takes the outcome of one module and returns another, or nil if the goroutine is to end.
func (w *warmer) next(bug error) *module.Module {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bug = cmp.Or(w.bug, bug)
	if len(w.queue) == 0 || w.ctx.Err() != nil {
		w.running--
		return nil
	}
	m := w.queue[0]
	w.queue = w.queue[1:]
	return m
}

// wait returns when all goroutines have ended, and passes on a panic in any.
func (w *warmer) wait() {
	w.group.Wait()
	_ = work.Rethrow(w.bug) // Warm notes any other failure on its module
}
