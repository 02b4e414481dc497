// Package chain turns chains of return addresses into frames: those that the
// kernel or the CPU recorded, with their gaps repaired, and the plain chain in a stack copy.
package chain

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/jitframe"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Follower follows chains for one goroutine. Its methods append to a list the
// frames of a sample that its locator is in use for, and none if the first address is in no mapping.
type Follower struct {
	table    *sites.Table
	locator  *sites.Locator
	calls    *reach.Checker
	shapes   *shape.Shapes
	jit      *jitframe.Callers
	repairer repairer
	layouts  layouts
	tails    [numTails]tail // by thread
}

// New returns a follower.
func New(
	table *sites.Table, locator *sites.Locator, graph *reach.Graph, repairs *Repairs,
	calls *reach.Checker, shapes *shape.Shapes, generated *jitframe.Callers,
) *Follower {
	return &Follower{
		table: table, locator: locator, calls: calls, shapes: shapes, jit: generated,
		repairer: repairer{table: table, graph: graph, known: repairs},
		layouts:  layouts{table: table, usual: map[*module.Module]*fpwalk.Layout{}},
	}
}

// Kernel appends the kernel's own frames.
func (f *Follower) Kernel(s *sample.Sample, addrs perfdata.Words, list *frames.List) {
	if addrs.Len() == 0 && s.Mode == perfdata.Kernel && s.Input.Record.Event.Has(perfdata.SampleIP) {
		list.PushID(f.locator.Kernel(s.IP, place.Exact))
	}
	for i := range addrs.Len() {
		if addr := addrs.At(i); i == 0 || i == addrs.Len()-1 && s.KernelCPU.KernelChainEndsAtEntry {
			list.PushID(f.locator.Kernel(addr, place.Exact))
		} else if addr != 0 {
			list.PushID(f.locator.Kernel(addr-1, place.Return))
		}
	}
}

// Recorded appends the user frames of the chain that the kernel followed.
// With rules.Auto it repairs the gaps that the code proves to be there.
func (f *Follower) Recorded(s *sample.Sample, chains perfdata.Chains, list *frames.List) frame.End {
	cpu := s.KernelCPU
	if compat := cpu.ABI.Compat; compat != frame.UnknownArch && s.Input.Space.Is32Bit() {
		cpu = arch.Of(compat) // there may be no registers to tell a 32-bit task by
	}
	recorded := fpwalk.NewChain(chains, s.Input.Record.Event, cpu.Arch)
	recorded.Mask = s.Mask
	last := f.locator.User(recorded.Leaf(), place.Exact)
	if last == nil {
		return frame.Unmapped
	}
	list.Push(last)
	if s.Input.Record.Event.MayBeConverted && f.isConverted(s, &recorded, chains.User) {
		return f.converted(&recorded, chains.User, list)
	}
	if f.table.Method == rules.Tables {
		return frame.NoCallGraph
	}
	repair := f.table.Method == rules.Auto
	if repair && cpu.LRBesideChain && s.Core.LR != 0 && f.shapes.ReturnsByLR(last.ID) {
		if caller := f.locator.User(recorded.Call(s.Core.LR), place.Return); caller != nil {
			list.Push(caller)
			last = caller
		}
	}

	t := f.tailOf(s, cpu)
	end, plain := f.callers(cpu, &recorded, chains.User, last, t, list)
	t.remember(&recorded, chains.User, plain, end, list)
	return end
}

// callers appends the frames beyond the leaf. Where the chain joins the tail, they are taken from that.
// It returns the last stretch of addresses that gave one frame each, and always will.
func (f *Follower) callers(
	cpu *arch.CPU, recorded *fpwalk.Chain, addrs perfdata.Words, leaf *dwarfunwind.Entry, t *tail, list *frames.List,
) (frame.End, stretch) {
	repair := f.table.Method == rules.Auto
	last, lrFirst := leaf, repair && cpu.LRInChain
	join := t.joins(recorded, addrs)
	i, plainFrom := 1, 1
	for ; i < recorded.Len(); i++ {
		// Nothing is to be checked or repaired between two frames that have records.
		if cpu.CFAFollowsFP && !recorded.Cut && i < join && last.Rule.IsFramed() && f.locator.Lasts() {
			returns := addrs[8*i : 8*min(join, addrs.Len())]
			if n, e := f.locator.RunChain(list, returns, cpu.ABI.CallOffset()); e != nil {
				last = e
				i += n
			}
			if i == recorded.Len() {
				break
			}
		}
		if i >= join && t.complete(recorded.Len()-i, list) {
			return t.end, stretch{plainFrom, recorded.Len() - t.unused}
		}
		e := f.locator.User(recorded.Caller(i), place.Return)
		if lrFirst && i == 1 {
			if f.isLiveLR(leaf, e) {
				list.Push(e)
				last = e
			}
			continue
		}
		if e == nil || last.Rule.End() == frame.Root {
			return f.recordedEnd(cpu, last, list), stretch{plainFrom, i}
		}
		before := len(list.Sites)
		if !f.locator.Lasts() {
			plainFrom = i + 1
		}
		if cpu.MixedLayouts && !f.kernelCanFollow(last, e) {
			return frame.NoFramePointer, stretch{plainFrom, i}
		}
		if e.ID == last.ID && recorded.MayLoop(i) && f.shapes.Of(e.ID) == shape.Framed && f.calls.Reach(e, e.ID) == reach.Cannot {
			return frame.Corrupt, stretch{}
		}
		if lrFirst && i == 2 {
			if !f.bridgeFirstRecord(cpu, leaf, last, e, list) {
				return frame.NoFramePointer, stretch{}
			}
		} else if repair && f.shapes.OfEntry(last) > shape.Framed && !f.bridge(cpu, last, e, list) {
			return frame.NoFramePointer, stretch{plainFrom, i}
		}
		if repair && f.jit.IsGenerated(last) {
			if id, skipped := f.jit.Between(last, e, i == 1); skipped {
				list.PushID(id)
			}
			plainFrom = i + 1
		}
		if len(list.Sites) > before {
			plainFrom = max(plainFrom, i)
		}
		list.Push(e)
		last = e
	}
	if recorded.Cut && last.Rule.End() != frame.Root {
		return frame.ChainLimit, stretch{}
	}
	return f.recordedEnd(cpu, last, list), stretch{plainFrom, i}
}

// kernelCanFollow judges a step where there are several layouts. The kernel follows only one, and makes
// junk of all others. Code that builds no record, such as libc, leaves such a caller's chain whole.
func (f *Follower) kernelCanFollow(below, above *dwarfunwind.Entry) bool {
	return f.layouts.isKernels(below.ID) ||
		f.table.Method == rules.Auto && f.layouts.isKernels(above.ID) && f.shapes.Of(below.ID) == shape.Frameless
}

// bridge appends the caller that a chain skipped after a frame with no record, and reports
// whether the chain can be trusted beyond it: the register may have held anything.
func (f *Follower) bridge(cpu *arch.CPU, below, above *dwarfunwind.Entry, list *frames.List) bool {
	if list.EndsInRoot() || !f.calls.FollowsCall(above) {
		return false
	}
	skipped := f.repairer.skipped(below, above.ID, f.shapes)
	// A function that saved the register uses it, perhaps for a pointer to a stale return address.
	if _, saved := below.Rule.FP(); saved && cpu.CFAFollowsFP && !below.Rule.Signal() && skipped == f.table.Missing {
		return false
	}
	list.PushID(skipped)
	return true
}

func (f *Follower) recordedEnd(cpu *arch.CPU, last *dwarfunwind.Entry, list *frames.List) frame.End {
	end := f.end(last, list)
	if end == frame.Corrupt && cpu.LRInChain && list.Depth() <= 2 && f.shapes.Of(list.Sites[list.User]) != shape.Framed {
		return frame.NoFramePointer // the kernel lost its way in the leaf
	}
	if end == frame.Corrupt && cpu.MixedLayouts && !f.layouts.isKernels(last.ID) {
		return frame.NoFramePointer // it has a record, but not one that the kernel can read
	}
	return end
}

// end says what it means that a chain ends in a frame.
func (f *Follower) end(last *dwarfunwind.Entry, list *frames.List) frame.End {
	switch end := last.Rule.End(); {
	case end == frame.Root || end == frame.GoSystemStack || end == frame.NoBinary:
		return end
	case !list.HasRoot() && f.shapes.OfEntry(last) == shape.Framed:
		return frame.Corrupt // the code does keep a frame record
	}
	return frame.NoFramePointer
}

// Leaf appends a user address that came with no callers.
func (f *Follower) Leaf(addr uint64, list *frames.List) frame.End {
	e := f.locator.User(addr, place.Exact)
	if e == nil {
		return frame.Unmapped
	}
	list.PushID(e.ID)
	return frame.NoCallGraph
}

// Branches appends the user frames in the CPU's record of the calls that have not returned.
func (f *Follower) Branches(s *sample.Sample, user perfdata.Words, list *frames.List) frame.End {
	const wordsPerBranch = 3
	leaf := s.IP
	if s.Mode == perfdata.Kernel {
		if user.Len() == 0 {
			return frame.NoCallGraph
		}
		leaf = user.At(0)
	}
	if f.Leaf(leaf, list) == frame.Unmapped {
		return frame.Unmapped
	}
	for i := 0; i < s.Branches.Len(); i += wordsPerBranch {
		e := f.locator.User(s.Branches.At(i), place.Exact) // the call instruction itself
		if e == nil {
			return frame.Unmapped
		}
		list.Push(e)
		if e.Rule.End() == frame.Root {
			return frame.Root
		}
	}
	return frame.BranchLimit
}
