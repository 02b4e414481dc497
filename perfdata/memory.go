package perfdata

import (
	"slices"
	"sort"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

const (
	// maxResident is how much of a mapped file may stay resident while its records wait
	// for their turn. Pages past that are dropped, and mapped again as room comes free.
	maxResident = 80 << 20
	// maxRefill is how much may be waiting for Refill to ask for more memory.
	maxRefill = 64 << 20
)

// A span is a stream's buffer or a range of a mapped file, whose records have all been queued.
type span struct {
	chunk    []byte
	file     *mmap.File
	from, to int
	dropped  bool   // its pages are not resident
	latest   uint64 // none of its records is later
	stage    int    // nor in a later stage of the queue
}

func (s *span) size() int { return len(s.chunk) + s.to - s.from }

// memory follows spans from being read, through waiting for their records to
// be returned, to being given back.
type memory struct {
	waiting  []span // by their latest times
	size     int    // of all that are waiting
	resident int    // of the files' spans among them
	chunks   int    // buffers among them
	spent    []span // returned since the last checkpoint
	reuse    bool   // the caller takes checkpoints

	chores chan func() // the dropping and mapping of pages, which ReadAhead takes off the reader

	mu    sync.Mutex
	free  [][]byte
	owned []*mmap.File
}

func (m *memory) retire(s span) {
	switch {
	case s.file == nil:
		m.chunks++
	case m.resident >= maxResident:
		file, from, to := s.file, s.from, s.to
		m.delegate(func() { file.Release(from, to) })
		s.dropped = true
	default:
		m.resident += s.size()
	}
	m.size += s.size()
	at := sort.Search(len(m.waiting), func(i int) bool { return m.waiting[i].latest > s.latest })
	m.waiting = slices.Insert(m.waiting, at, s)
}

// settle moves on the spans of which no record is still in q.
func (m *memory) settle(q *queue) {
	resident := m.resident
	for len(m.waiting) > 0 && !q.mayHold(&m.waiting[0]) {
		s := m.waiting[0]
		m.waiting[0] = span{}
		m.waiting = m.waiting[1:]
		m.size -= s.size()
		if s.file == nil {
			m.chunks--
		} else if !s.dropped {
			m.resident -= s.size()
		}
		if m.reuse {
			m.spent = append(m.spent, s)
		}
	}
	if m.reuse && m.resident < resident {
		m.restore()
	}
}

// restore asks for the dropped spans that will be needed first, as far as there is room.
func (m *memory) restore() {
	for i := 0; i < len(m.waiting) && m.resident < maxResident; i++ {
		s := &m.waiting[i]
		if !s.dropped {
			continue
		}
		data := s.file.Data[s.from:s.to]
		m.delegate(func() { touch(data) })
		s.dropped = false
		m.resident += s.size()
	}
}

// delegate leaves a chore to ReadAhead. If nobody is doing those, it does the oldest itself.
func (m *memory) delegate(chore func()) {
	if len(m.chores) == cap(m.chores) {
		m.doChore()
	}
	m.chores <- chore
}

// doChore reports false if there is none.
func (m *memory) doChore() bool {
	select {
	case chore := <-m.chores:
		chore()
		return true
	default:
		return false
	}
}

// hasRoom reports whether more can be read early without much more memory.
func (m *memory) hasRoom() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.size < maxRefill || len(m.free) > 0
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
