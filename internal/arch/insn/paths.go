package insn

import (
	"sync"

	"github.com/perfunwind/perfunwind/frame"
)

// maxSteps bounds one search. Prologues and epilogues take tens of
// instructions, and the way through a very large function a few thousand.
const maxSteps = 8192

// A verdict is what a search's visitor wants done with a path.
type verdict uint8

const (
	goOn verdict = iota
	abandon
	found
)

// search follows every path from a machine's state, those with the fewest calls
// first, until a visitor has found its answer. before sees each instruction
// before it runs; after sees each call, return and jump once it has.
//
// No path falls through to end, the end of the function, if that is not 0.
// A call that never returns can still lead a path astray, and is why calls come last.
func search(first machine, end uint64, before func(*machine) verdict, after func(*machine, effect) verdict) bool {
	s := searchers.Get().(*searcher)
	defer s.retire()
	s.end, s.before, s.after, s.now = end, before, after, append(s.now, first)
	for len(s.now) > 0 {
		s.current, s.now = s.now[len(s.now)-1], s.now[:len(s.now)-1]
		if s.follow(&s.current) {
			return true
		}
		if len(s.now) == 0 {
			s.now, s.pastCall = s.pastCall, s.now
		}
	}
	return false
}

type searcher struct {
	end           uint64
	before        func(*machine) verdict
	after         func(*machine, effect) verdict
	seen          map[uint64]value // SP at each instruction visited
	current       machine
	now, pastCall []machine
}

// searchers are reused because a machine takes over a kilobyte, and most searches are a few steps long.
var searchers = sync.Pool{New: func() any { return &searcher{seen: map[uint64]value{}} }}

func (s *searcher) retire() {
	const quickToClear = 128
	if len(s.seen) <= quickToClear {
		clear(s.seen)
		s.before, s.after, s.now, s.pastCall = nil, nil, s.now[:0], s.pastCall[:0]
		searchers.Put(s)
	}
}

func (m *machine) place(pc uint64) uint64 { return pc ^ uint64(m.assumed)<<56 }

func (s *searcher) follow(m *machine) bool {
	sp := &m.regs[m.abi.SP]
	for len(s.seen) < maxSteps {
		if _, again := s.seen[m.place(m.pc)]; again {
			return false
		}
		s.seen[m.place(m.pc)] = *sp
		if s.before != nil && s.before(m) == found {
			return true
		}
		e := m.step()
		if e.flow != next && e.flow != padding && e.flow != fork && e.flow != branch && s.after != nil {
			if v := s.after(m, e); v != goOn {
				return v == found
			}
		}
		switch e.flow {
		case next, padding:
		case fork:
			m.assumed = e.cond
			s.now = append(s.now, *m)
			m.assumed ^= 1
			continue
		case branch, jump:
			m.assumed = always
			// A loop that moves SP, such as one that probes a large frame, leaves it unknown.
			if then, again := s.seen[m.place(e.target)]; again && then != *sp && e.target <= m.pc {
				*sp = value{}
			}
			if e.flow == jump {
				m.pc = e.target
				continue
			}
			s.now = append(s.now, *m)
			s.now[len(s.now)-1].pc = e.target
		case jumpIndirect:
			if e.first == 0 {
				return false
			}
			m.pc, m.assumed = e.first, always
			continue
		case call, callIndirect:
			m.forget()
			m.callSP, m.assumed = *sp, always
		default:
			return false
		}
		if m.pc += e.size; m.pc&^m.thumbBit() == s.end {
			return false
		}
		if e.flow == call || e.flow == callIndirect {
			s.pastCall = append(s.pastCall, *m)
			return false
		}
	}
	return false
}

// thumbBit is the bit of an address that is not part of it.
func (m *machine) thumbBit() uint64 {
	if m.code.Arch != frame.ARM {
		return 0
	}
	return 1
}
