package chain

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
)

// Where a CPU has LRInChain, a chain starts with three addresses that need care:
//
//	0  the sampled instruction
//	1  the link register, even if stale; the first record's return address is dropped
//	2  the return address in the second record

// isLiveLR reports whether the link register holds the leaf's return address. After a call, it points into the leaf itself.
func (f *Follower) isLiveLR(leaf, lr *dwarfunwind.Entry) bool {
	if lr == nil {
		return false
	}
	return f.shapes.ReturnsByLR(leaf.ID) ||
		f.repairer.function(lr.ID) != f.repairer.function(leaf.ID) && f.calls.Reach(lr, leaf.ID) != reach.Cannot
}

// bridgeFirstRecord appends the caller whose return address the kernel dropped, and reports whether the
// chain can be trusted beyond it. last is the link register's site if that was live, or else the leaf.
func (f *Follower) bridgeFirstRecord(cpu *arch.CPU, leaf, last, above *dwarfunwind.Entry, list *frames.List) bool {
	ownRecord := f.shapes.Of(leaf.ID) == shape.Framed
	_, savedFP := leaf.Rule.FP()
	switch live := last != leaf; {
	case live && ownRecord: // the link register repeats what was dropped
		return f.shapes.Of(last.ID) <= shape.Framed || f.bridge(cpu, last, above, list)
	case live && savedFP:
		// GCC's leaves save only the frame pointer, a word higher. The kernel has followed whatever an earlier call left below it.
		return f.calls.Reach(above, last.ID) == reach.Does
	case f.shapes.Of(last.ID) == shape.Framed:
		return f.bridge(cpu, last, above, list)
	case list.EndsInRoot() || !f.calls.FollowsCall(above):
		return false
	}
	list.PushID(f.table.Missing) // the dropped caller, and at least one that built no record
	return true
}
