package perfdata

import (
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

// maxResident is how much of a mapped file may stay resident while its
// records wait for their turn. Pages past that are dropped and mapped again
// when they are needed.
const maxResident = 96 << 20

// A span is a stream's buffer or a range of a mapped file, whose records have all been queued.
type span struct {
	chunk    []byte
	file     *mmap.File
	from, to int
	resident int    // bytes of the file that were left mapped
	latest   uint64 // none of its records is later
}

// memory follows spans from being read, through waiting for their records to
// be returned, to being given back.
type memory struct {
	latest   uint64 // the greatest time seen
	waiting  []span // oldest first
	resident int    // of all spans in waiting
	chunks   int    // buffers in waiting
	spent    []span // returned since the last checkpoint
	reuse    bool   // the caller takes checkpoints

	mu    sync.Mutex
	free  [][]byte
	owned []*mmap.File
}

func (m *memory) retire(s span) {
	switch s.latest = m.latest; {
	case s.file == nil:
		m.chunks++
	case m.resident >= maxResident:
		s.file.Release(s.from, s.to)
	default:
		s.resident = s.to - s.from
		m.resident += s.resident
	}
	m.waiting = append(m.waiting, s)
}

// settle moves on the spans of which no record is still in q.
func (m *memory) settle(q *queue) {
	for len(m.waiting) > 0 && !q.has(m.waiting[0].latest) {
		s := m.waiting[0]
		m.waiting[0], m.waiting = span{}, m.waiting[1:]
		if m.resident -= s.resident; s.file == nil {
			m.chunks--
		}
		if m.reuse {
			m.spent = append(m.spent, s)
		}
	}
}

func (m *memory) release(spans []span) {
	for _, s := range spans {
		if s.file != nil {
			s.file.Release(s.from, s.to)
			continue
		}
		m.mu.Lock()
		m.free = append(m.free, s.chunk)
		m.mu.Unlock()
	}
}

// forget gives back all buffers.
func (m *memory) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, scratch := range m.owned {
		scratch.Close()
	}
	m.waiting, m.spent, m.free, m.owned = nil, nil, nil, nil
}

// newChunk returns a buffer. With checkpoints it is known when one is free, so it need not be the
// garbage collector's, which would pace itself by the buffers and keep them long after Close.
func (m *memory) newChunk() ([]byte, error) {
	if !m.reuse {
		return make([]byte, chunkSize), nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := len(m.free); n > 0 {
		chunk := m.free[n-1]
		m.free = m.free[:n-1]
		return chunk, nil
	}
	scratch, err := mmap.Scratch(chunkSize)
	m.owned = append(m.owned, scratch)
	return scratch.Data, err
}
