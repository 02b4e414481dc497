//go:build !linux

package record

import (
	"errors"
	"io"
	"os"
)

// A Session is a recording under way, which only Linux has.
type Session struct{}

// New fails.
func New(Options) (*Session, error) {
	return nil, errors.New("perf runs only on Linux; record there, and convert here")
}

// The methods are never reached.

func (*Session) Start(func(string)) error     { return nil }
func (*Session) Abort()                       {}
func (*Session) Stream() io.Reader            { return nil }
func (*Session) Stop(os.Signal)               {}
func (*Session) Close() error                 { return nil }
func (*Session) Wait(func()) *os.ProcessState { return nil }
