package insn

import "sync"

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
// A call that never returns can still mislead a path, and is why calls come last.
func search(first Machine, end uint64, before func(*Machine) verdict, after func(*Machine, Effect) verdict) bool {
	s := searchers.Get().(*searcher)
	defer s.retire()
	s.end, s.before, s.after, s.now = end, before, after, append(s.now, first)
	for len(s.now) > 0 {
		s.current, s.now = s.now[len(s.now)-1], s.now[:len(s.now)-1]
		if s.follow(&s.current) {
			return true
		}
		if len(s.now) == 0 {
			s.passCalls()
		}
	}
	return false
}

// passCalls resumes the paths that wait at a call.
func (s *searcher) passCalls() {
	for i := range s.atCall {
		if w := &s.atCall[i]; w.passCall(w.call) {
			s.now = append(s.now, w.Machine)
		}
	}
	s.atCall = s.atCall[:0]
}

// A waiting path has its PC at the return address of a call.
type waiting struct {
	Machine
	call Transfer
}

type searcher struct {
	end     uint64
	before  func(*Machine) verdict
	after   func(*Machine, Effect) verdict
	seen    map[uint64]Value // SP at each instruction visited
	current Machine
	now     []Machine
	atCall  []waiting
}

// searchers are reused because a machine takes over a kilobyte, and most searches are a few steps long.
var searchers = sync.Pool{New: func() any { return &searcher{seen: map[uint64]Value{}} }}

func (s *searcher) retire() {
	const quickToClear = 128
	seen := s.seen
	if len(seen) > quickToClear {
		seen = map[uint64]Value{}
	}
	clear(seen)
	s.seen = seen
	s.before = nil
	s.after = nil
	s.now = s.now[:0]
	s.atCall = s.atCall[:0]
	searchers.Put(s)
}

func (m *Machine) place(pc uint64) uint64 { return pc ^ uint64(m.Assumed)<<56 }

func (s *searcher) follow(m *Machine) bool {
	sp := &m.Regs[m.ABI.SP]
	for len(s.seen) < maxSteps {
		if _, again := s.seen[m.place(m.PC)]; again {
			return false
		}
		s.seen[m.place(m.PC)] = *sp
		if s.before != nil && s.before(m) == found {
			return true
		}
		e := m.Step()
		if e.Flow != FlowNext && e.Flow != FlowPadding && e.Flow != FlowFork && e.Flow != FlowBranch && s.after != nil {
			if v := s.after(m, e); v != goOn {
				return v == found
			}
		}
		switch e.Flow {
		case FlowNext, FlowPadding:
		case FlowFork:
			m.Assumed = e.Cond
			s.now = append(s.now, *m)
			m.Assumed ^= 1
			continue
		case FlowBranch, FlowJump:
			m.Assumed = Always
			// A loop that moves SP, such as one that probes a large frame, leaves it unknown.
			if then, again := s.seen[m.place(e.Target)]; again && then != *sp && e.Target <= m.PC {
				*sp = Value{}
			}
			if e.Flow == FlowJump {
				m.PC = e.Target
				continue
			}
			s.now = append(s.now, *m)
			s.now[len(s.now)-1].PC = e.Target
		case FlowJumpIndirect:
			if e.FirstCase == 0 {
				return false
			}
			m.PC, m.Assumed = e.FirstCase, Always
			continue
		case FlowCall, FlowCallIndirect:
			call, _ := m.transfer(e)
			m.PC += e.Size
			if m.PC&^m.ABI.ModeBit != s.end {
				s.atCall = append(s.atCall, waiting{*m, call})
			}
			return false
		default:
			return false
		}
		m.PC += e.Size
		if m.PC&^m.ABI.ModeBit == s.end {
			return false
		}
	}
	return false
}
