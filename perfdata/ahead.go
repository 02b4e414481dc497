package perfdata

import (
	"runtime"
	"sync/atomic"
)

// A frontier is where reading has got to in a mapped file.
type frontier struct {
	data    []byte       // from there on
	claimed atomic.Int64 // how much of it has been given to ReadAhead
}

// ReadAhead brings in a little of what Next will soon read, and reports false if there is nothing to do.
//
// Mapping a file's pages is most of what Next costs, and needs no order. So this
// may be called from any goroutine, also while another is in Next.
func (r *Reader) ReadAhead() bool {
	const (
		step        = 1 << 20
		window      = 4 * spanSize
		faultAround = 64 << 10 // what Linux maps at one touch
	)
	f := r.memory.frontier.Load()
	if f == nil {
		return false
	}
	// The first span is the one being read.
	to := spanSize + f.claimed.Add(step)
	if to > spanSize+window || to > int64(len(f.data)) {
		f.claimed.Add(-step)
		return false
	}
	var sum byte
	for at := to - step; at < to; at += faultAround {
		sum += f.data[at]
	}
	runtime.KeepAlive(sum)
	return true
}

// advance moves the frontier on by n bytes, to data.
func (m *memory) advance(data []byte, n int) {
	next := &frontier{data: data}
	if last := m.frontier.Load(); last != nil && len(last.data)-n == len(data) {
		next.claimed.Store(max(last.claimed.Load()-int64(n), 0))
	}
	m.frontier.Store(next)
}
