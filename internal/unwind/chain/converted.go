package chain

import (
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/perfdata"
)

// "perf inject --convert-callchain" unwinds the stack copies, and leaves chains that hold return
// addresses less one. Nothing in the header says so, since perf 7 records no command line.

// isConverted tells such a chain from the kernel's by which of its addresses follow calls.
func (f *Follower) isConverted(s *sample.Sample, chain *fpwalk.Chain, addrs perfdata.Words) bool {
	followsCall := func(ra uint64) bool {
		e := f.locator.User(chain.Call(ra), place.Return)
		return e != nil && f.calls.FollowsCall(e)
	}
	for i := 1; i < addrs.Len(); i++ {
		if asIs, plusOne := followsCall(addrs.At(i)), followsCall(addrs.At(i)+1); asIs != plusOne {
			return plusOne
		}
	}
	return !s.Input.Record.Event.Has(perfdata.SampleAddr) // which is the other reason to record data mappings
}

// converted appends the callers in a converted chain, whose leaf is in the list. They have no gaps to repair.
func (f *Follower) converted(chain *fpwalk.Chain, addrs perfdata.Words, list *frames.List) frame.End {
	last := f.table.Entry(list.Last())
	for i := 1; i < addrs.Len() && last.Rule.End() != frame.Root; i++ {
		addr, kind := chain.Call(addrs.At(i)+1), place.Return
		if last.Rule.Signal() {
			addr, kind = addrs.At(i), place.Exact
		}
		e := f.locator.User(addr, kind)
		if e == nil {
			break
		}
		list.Push(e)
		last = e
	}
	if end := last.Rule.End(); end == frame.Root {
		return end
	}
	return frame.Converted
}
