// Package work runs functions that read mapped files, in parallel. It keeps two failures apart: a file
// that shrinks is an error where it is read, and a bug of ours is a panic that ends the whole job.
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

// A Bug is a panic, and the stack on which it began.
type Bug struct {
	cause any
	stack []byte
}

func (b *Bug) Error() string {
	return fmt.Sprintf("internal error, please report it: %v\n%s", b.cause, b.stack)
}

// Catch runs f, and returns a memory fault in it as ErrShrank and any other panic as a *Bug.
// It belongs where a goroutine or a call of the library begins.
func Catch(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Bug:
			err = cause
		case interface{ Addr() uintptr }:
			err = ErrShrank
		default:
			err = &Bug{cause, debug.Stack()}
		}
	}()
	return f()
}

// Guard runs f and returns a memory fault in it as ErrShrank. Any other panic goes on.
func Guard(f func()) error {
	return Rethrow(Catch(func() error {
		f()
		return nil
	}))
}

// Rethrow panics with a *Bug, and returns any other error.
func Rethrow(err error) error {
	if bug, ok := errors.AsType[*Bug](err); ok {
		panic(bug)
	}
	return err
}

// Each calls f(0) to f(n-1), guarded, on at most jobs goroutines, starting them in order.
// It finishes all calls, and then passes on a panic in any of them, or else returns their fault.
func Each(jobs, n int, f func(i int)) error {
	var (
		next    atomic.Int64
		group   sync.WaitGroup
		mu      sync.Mutex
		failure error
	)
	call := func(i int) {
		err := Catch(func() error {
			f(i)
			return nil
		})
		if err == nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if failure == nil || errors.Is(failure, ErrShrank) {
			failure = err
		}
	}
	drain := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			call(int(i))
		}
	}
	for range min(jobs, n) - 1 {
		group.Go(drain)
	}
	drain()
	group.Wait()
	return Rethrow(failure)
}
