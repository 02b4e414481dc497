package walk

import (
	"cmp"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/perfdata"
)

// chainLimit is the most addresses that the kernel puts in an event's chains.
func chainLimit(e *perfdata.Event) int { return cmp.Or(e.MaxStack, 127) }

func (w *Walker) kernelFrames(chain perfdata.Words, inKernel bool) {
	if chain.Len() == 0 && inKernel && w.in.Record.Event.Has(perfdata.SampleIP) {
		w.kernelFrame(w.Sample.IP, Exact)
	}
	for i := range chain.Len() {
		// On 32-bit ARM the entry code plants the last return address, which is the start of a function.
		if addr := chain.At(i); i == 0 || i == chain.Len()-1 && w.kernel == frame.ARM {
			w.kernelFrame(addr, Exact)
		} else if addr != 0 {
			w.kernelFrame(addr-1, Return)
		}
	}
}

func (w *Walker) kernelFrame(addr uint64, kind SiteKind) {
	code := w.in.Kernel.Fallback
	if m := w.in.Kernel.Map.Find(addr); m != nil {
		code = m.Module
	}
	site := Site{Module: code, Offset: addr, Kind: kind}
	e := w.sites.caches[kind].Get(site.key())
	if e == nil {
		e = w.sites.add(site, &w.adder)
	}
	w.Frames = append(w.Frames, e.ID)
}

// chainEnd says what it means that a chain ends in a frame.
func (w *Walker) chainEnd(last *dwarfunwind.Entry) frame.End {
	switch end := last.Rule.End(); {
	case end == frame.Root || end == frame.GoSystemStack || end == frame.NoBinary:
		return end
	case w.MarkedAt == 0 && w.quickShape(last) == Framed:
		return frame.Corrupt // the code does keep a frame record
	}
	return frame.NoFramePointer
}

// recordedChain takes the user frames from the chain that the kernel followed.
// In Auto it repairs the gaps that the code proves to be there.
func (w *Walker) recordedChain(chains perfdata.Chains) frame.End {
	chain, method := chains.User, w.sites.method
	last := w.entry(chain.At(0), Exact)
	if last == nil {
		return w.unmapped()
	}
	w.push(last)
	if method == Tables {
		return frame.NoCallGraph
	}
	arch := w.kernel
	if arch == frame.ARM64 && w.in.Space.Is32Bit() {
		arch = frame.ARM // there may be no registers to tell a 32-bit task by
	}
	distance, atLimit := back(arch), chain.Len()+chains.Kernel.Len() >= chainLimit(w.in.Record.Event)

	if lr := w.sampled.LR; lr != 0 && arch == frame.ARM64 && w.shape(last.ID) == Frameless &&
		w.facts[last.ID].inLR && method == Auto {
		if caller := w.entry(lr&w.Mask-distance, Return); caller != nil {
			w.push(caller)
			last = caller
		}
	}
	for i := 1; i < chain.Len(); i++ {
		e := w.entry(chain.At(i)&w.Mask-distance, Return)
		if e == nil || last.Rule.End() == frame.Root {
			atLimit = false
			break
		}
		// The kernel follows only APCS frames, and makes junk of all others. Code
		// that builds no record, such as libc, leaves an APCS caller's chain whole.
		if arch == frame.ARM && !w.isAPCS(last) && (method != Auto || !w.isAPCS(e) || w.shape(last.ID) != Frameless) {
			return frame.NoFramePointer
		}
		// The kernel goes round a frame that points to itself until it reaches its limit.
		if atLimit && e.ID == last.ID && chain.At(i) == chain.At(chain.Len()-1) && w.shape(e.ID) == Framed &&
			w.reach(e, e.ID) == cannotReach {
			return frame.Corrupt
		}
		if method == Auto && w.quickShape(last) > Framed {
			// Code without a frame record may have had anything in the register.
			if w.MarkedAt == len(w.Frames) || !w.followsCall(e) {
				return frame.NoFramePointer
			}
			w.repair(last.ID, e.ID)
			// A function that saved the register uses it, perhaps for a pointer to a stale return address.
			if _, saved := last.Rule.FP(); saved && w.onX86 && !last.Rule.Signal() && w.Frames[len(w.Frames)-1] == w.sites.missingCaller {
				w.Frames = w.Frames[:len(w.Frames)-1]
				return frame.NoFramePointer
			}
		}
		if method == Auto && w.isGenerated(last) {
			w.repairStub(last, e, i == 1)
		}
		w.push(e)
		last = e
	}
	if atLimit && last.Rule.End() != frame.Root {
		return frame.ChainLimit
	}
	if end := w.chainEnd(last); end != frame.Corrupt || arch != frame.ARM || w.isAPCS(last) {
		return end
	}
	return frame.NoFramePointer // it has a record, but not one that the kernel can read
}

// isAPCS reports whether a site's function builds the frames that 32-bit ARM's kernel follows.
func (w *Walker) isAPCS(e *dwarfunwind.Entry) bool {
	f := w.factsOf(e.ID)
	if !f.hasAPCS {
		f.hasAPCS = true
		w.sites.inspect(e.ID, func(p *place) {
			if entry, end, ok := p.entry(); ok {
				built, _ := p.Code.Prologue(entry, end)
				f.apcs = built.Layout == &fpwalk.Layouts(frame.ARM)[0]
			}
		})
	}
	return f.apcs
}

// branchStack takes the user frames from the CPU's record of the calls that have not returned.
func (w *Walker) branchStack(chain perfdata.Words, inKernel bool) frame.End {
	leaf := w.Sample.IP
	if inKernel && chain.Len() == 0 {
		return frame.NoCallGraph
	} else if inKernel {
		leaf = chain.At(0)
	}
	if w.leafOnly(leaf) == frame.Unmapped {
		return frame.Unmapped
	}
	for i, branches := 0, w.Sample.Branches; i < branches.Len(); i += 3 {
		e := w.entry(branches.At(i), Exact) // the call instruction itself
		if e == nil {
			return frame.Unmapped
		}
		if w.push(e); e.Rule.End() == frame.Root {
			return frame.Root
		}
	}
	return frame.BranchLimit
}

// plainChain follows frame pointers through the stack copy as a kernel would, looking at no code.
// 32-bit ARM has no one layout, so there each binary's own is used.
func (w *Walker) plainChain() frame.End {
	e := w.entry(w.Core.PC, Exact)
	if e == nil {
		return w.unmapped()
	}
	layout := &fpwalk.Layouts(w.arch)[0]
	if w.arch == frame.ARM && w.in.Space.Program != nil {
		layout = cmp.Or(w.layoutOf(w.in.Space.Program), layout)
	}
	for {
		if w.push(e); w.Track {
			w.Steps = append(w.Steps, Step{Site: e.ID, Core: w.Core})
		}
		if e.Rule.End() == frame.Root {
			return frame.Root
		}
		if w.arch == frame.ARM {
			layout = cmp.Or(w.layoutOf(w.sites.At(e.ID).Module), layout)
		}
		if end := layout.Step(&w.Core, &w.Stack); end == frame.NoFramePointer {
			return w.chainEnd(e)
		} else if end != frame.Continue {
			if e.Rule.End() == frame.GoSystemStack {
				return frame.GoSystemStack
			}
			return end
		}
		caller := w.returnSite(w.Core.PC)
		if caller == nil {
			return w.chainEnd(e)
		}
		e = caller
	}
}

// layoutOf returns the frame layout that most of a 32-bit ARM binary's functions have, or nil.
func (w *Walker) layoutOf(m *module.Module) *fpwalk.Layout {
	layout, known := w.layouts[m]
	if b := m.Binary(); !known && b != nil {
		m.Guard(func() { layout = commonLayout(b) })
		w.layouts[m] = layout
	}
	return layout
}

func commonLayout(b *module.Binary) (best *fpwalk.Layout) {
	const enough = 256
	votes, functions := map[*fpwalk.Layout]int{}, 0
	for s := range b.Symbols() {
		if s.End == s.Start {
			continue
		}
		if built, ok := b.Code.Prologue(b.WithMode(s.Start), s.End); ok {
			if votes[built.Layout]++; votes[built.Layout] > votes[best] {
				best = built.Layout
			}
		}
		if functions++; functions == enough {
			break
		}
	}
	// Any binary has a few functions that need a frame pointer for alloca.
	if 4*votes[best] < functions {
		return nil
	}
	return best
}
