package chain

import (
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/perfdata"
)

const (
	numTails = 64
	// head is how many of a chain's addresses are never part of a tail: what they mean depends on the leaf.
	head = 2
)

// A tail is the outer part of a thread's last chain, and what became of it. The next chain mostly ends
// in the same addresses. Once one of them has been checked against its callee, the rest must go the same way.
type tail struct {
	space *space.Space
	cpu   *arch.CPU

	addrs    perfdata.Words
	sites    []uint32 // one for each address, up to the unused ones
	unused   int      // how many addresses lie beyond the point where the chain was no longer trusted
	pastRoot int      // how many sites lie beyond the last root, or -1 if there is none
	end      frame.End
}

// A stretch is some addresses of a chain, by index.
type stretch struct{ from, to int }

func (f *Follower) tailOf(s *sample.Sample, cpu *arch.CPU) *tail {
	t := &f.tails[uint32(s.Input.Record.TID)%numTails]
	if t.space != s.Input.Space || t.cpu != cpu {
		t.space = s.Input.Space
		t.cpu = cpu
		t.addrs = t.addrs[:0]
	}
	return t
}

// joins returns the index after the first address from which a chain is the same as the tail.
func (t *tail) joins(chain *fpwalk.Chain, addrs perfdata.Words) int {
	if chain.Cut {
		return addrs.Len() + 1
	}
	old := t.addrs
	for len(addrs) > 8*head && len(old) >= 8 && [8]byte(addrs[len(addrs)-8:]) == [8]byte(old[len(old)-8:]) {
		addrs = addrs[:len(addrs)-8]
		old = old[:len(old)-8]
	}
	return addrs.Len() + 1
}

// complete appends the frames of the tail's last n addresses, and reports whether it could.
func (t *tail) complete(n int, list *frames.List) bool {
	n -= t.unused
	// How a chain ends also depends on whether it has passed a root, or is very short.
	if n <= 0 || n <= t.pastRoot || list.HasRoot() || list.Depth() <= head {
		return false
	}
	list.PushAll(t.sites[len(t.sites)-n:], t.pastRoot)
	return true
}

// remember makes the tail that of a chain whose last frames came from a stretch of its addresses.
func (t *tail) remember(chain *fpwalk.Chain, addrs perfdata.Words, plain stretch, end frame.End, list *frames.List) {
	from := max(plain.from, head)
	t.addrs = t.addrs[:0]
	if chain.Cut || from >= plain.to || list.Depth() <= head {
		return
	}
	t.addrs = append(t.addrs, addrs[8*from:]...)
	t.sites = append(t.sites[:0], list.Sites[len(list.Sites)-(plain.to-from):]...)
	t.unused = addrs.Len() - plain.to
	t.pastRoot = list.PastRoot()
	t.end = end
}
