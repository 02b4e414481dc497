package main

import (
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
)

var endingSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

// A gentleEnd is how work that has no end of its own comes to a result at the first signal.
type gentleEnd struct {
	signals []os.Signal
	begin   func(os.Signal)
	abort   func() // if set, called before a second signal ends the process
}

// ending is nil while the first signal is to end the process.
var ending atomic.Pointer[gentleEnd]

func handleSignals(out *output, status *status) {
	// A closed pipe is then an error that we can explain. If it were ignored, a recorded program would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	for _, s := range endingSignals {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		s := awaitFatal(signals, status)
		// The work is not waited for, since it may be blocked on a pipe.
		out.partial.Abandon()
		debuginfod.Abandon()
		status.clear()
		dieOf(s)
	}()
}

// awaitFatal returns the signal that is to end the process.
func awaitFatal(signals <-chan os.Signal, status *status) os.Signal {
	// timeout, sudo and npm each pass on a signal that also reaches us directly.
	const echo = 50 * time.Millisecond
	s := <-signals
	end := ending.Load()
	if end == nil || !slices.Contains(end.signals, s) {
		return s
	}
	if s == os.Interrupt {
		status.endLine()
	}
	end.begin(s)
	for first := time.Now(); time.Since(first) < echo; {
		s = <-signals
	}
	if end.abort != nil {
		end.abort()
	}
	return s
}

// dieOf ends the process. A shell goes on with its loop or script unless we die of the signal itself.
func dieOf(s os.Signal) {
	signal.Reset(s)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(s) == nil {
		time.Sleep(time.Second)
	}
	number, _ := s.(syscall.Signal)
	os.Exit(128 + int(number))
}
