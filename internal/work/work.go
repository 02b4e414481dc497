// Package work runs functions that read mapped files, in parallel and without crashing.
package work

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// ErrShrank is what a memory fault means in a program whose only foreign memory is mapped files.
var ErrShrank = errors.New("a file shrank or became unreadable while it was being read")

// Guard runs f and returns a memory fault or a panic in it as an error.
func Guard(f func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = ErrShrank
		default:
			err = fmt.Errorf("internal error, please report it: %v\n%s", cause, debug.Stack())
		}
	}()
	f()
	return nil
}

// Each calls f(0) to f(n-1), guarded, on at most jobs goroutines, starting
// them in order. It returns the first failure, and finishes the other calls.
func Each(jobs, n int, f func(i int)) error {
	var (
		next  atomic.Int64
		group sync.WaitGroup
		once  sync.Once
		first error
	)
	drain := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if err := Guard(func() { f(int(i)) }); err != nil {
				once.Do(func() { first = err })
			}
		}
	}
	for range min(jobs, n) - 1 {
		group.Go(drain)
	}
	drain()
	group.Wait()
	return first
}
