package record

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stall is how long the reader may stay away before the spool reads for it.
	stall      = 5 * time.Millisecond
	chunkSize  = 1 << 20
	maxBacklog = 32 // chunks
)

// A spool keeps perf's output moving while the reader is busy, as with the tables of a large binary: a plain
// user's buffers last a few hundredths of a second. While the reader keeps up, nothing is copied.
type spool struct {
	source io.Reader
	timer  *time.Timer
	wanted atomic.Bool // the reader is waiting for mu
	filled atomic.Bool
	closed atomic.Bool

	mu      sync.Mutex
	backlog [][]byte // unread data; the last chunk may have room
	spare   [][]byte
	used    int // of the first chunk
	err     error
	drained bool
}

func newSpool(source io.Reader) *spool {
	s := &spool{source: source}
	s.timer = time.AfterFunc(stall, s.readAhead)
	return s
}

func (s *spool) Read(p []byte) (int, error) {
	s.wanted.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted.Store(false)
	s.timer.Stop()
	defer s.timer.Reset(stall)
	if len(s.backlog) > 0 {
		return s.take(p), nil
	}
	n := 0
	if s.err == nil {
		n, s.err = s.source.Read(p)
	}
	s.drained = s.err != nil
	return n, s.err
}

func (s *spool) take(p []byte) int {
	first := s.backlog[0]
	n := copy(p, first[s.used:])
	s.used += n
	if s.used == len(first) {
		s.spare = append(s.spare, first[:0])
		s.backlog = s.backlog[1:]
		s.used = 0
	}
	return n
}

// readAhead adds to the backlog until the reader is back or there is no room.
func (s *spool) readAhead() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && !s.wanted.Load() && !s.closed.Load() && s.makeRoom() {
		last := &s.backlog[len(s.backlog)-1]
		var n int
		n, s.err = s.source.Read((*last)[len(*last):chunkSize])
		*last = (*last)[:len(*last)+n]
	}
}

// makeRoom reports whether the last chunk has room, after adding one if need be.
func (s *spool) makeRoom() bool {
	n := len(s.backlog)
	switch {
	case n > 0 && len(s.backlog[n-1]) < chunkSize:
	case n == maxBacklog:
		s.filled.Store(true)
		return false
	case len(s.spare) > 0:
		s.backlog = append(s.backlog, s.spare[len(s.spare)-1])
		s.spare = s.spare[:len(s.spare)-1]
	default:
		s.backlog = append(s.backlog, make([]byte, 0, chunkSize))
	}
	return true
}

// hasFilled reports whether the backlog has ever reached its limit.
func (s *spool) hasFilled() bool { return s.filled.Load() }

// isDrained reports whether the reader has seen the end.
func (s *spool) isDrained() bool { return s.drained }

func (s *spool) close() { s.closed.Store(true) }
