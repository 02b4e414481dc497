package sites

import (
	"slices"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Locator finds the sites of a sample's addresses, for one goroutine.
type Locator struct {
	table *Table
	adder adder

	sample *sample.Sample
	back   uint64 // from a return address into its call
	last   mapping
	recent [1 << recentBits]mapping // spares most searches of the address space

	inKernel  *space.Mapping // of the last kernel address, or nil
	kernelMap *space.Map     // in which that was found

	trail    dwarfunwind.Trail
	spaces   [64]numberedSpace // by process
	numbered uint32
}

const recentBits = 9

type numberedSpace struct {
	space  *space.Space
	number uint32
}

type mapping struct {
	dwarfunwind.Region // whose Binary is the module's id
	module             *module.Module
	space              *space.Space // in which it holds; nil if only for one sample
}

func (m *mapping) holds(addr uint64) bool { return addr-m.Start < m.Size }

// NewLocator returns a locator that adds to a table.
func NewLocator(table *Table) *Locator {
	return &Locator{table: table, trail: dwarfunwind.NewTrail(rules.Root)}
}

// Use has addresses be those of a sample's process, at its time.
func (l *Locator) Use(s *sample.Sample) {
	l.sample = s
	l.back = s.CPU.ABI.CallOffset()
	if l.last.space != s.Input.Space {
		l.last.Size = 0
	}
}

// JIT returns the module of the generated code in the sample's process, or nil.
func (l *Locator) JIT() *module.Module { return l.sample.Input.Space.JIT }

// User returns the site of a user address, or nil if it is not executable.
func (l *Locator) User(addr uint64, kind place.Kind) *dwarfunwind.Entry {
	if !l.last.holds(addr) && !l.enter(addr) {
		return nil
	}
	key := dwarfunwind.Key{Binary: l.last.Binary, Offset: addr + l.last.Bias}
	if e := l.table.caches[kind].Get(key); e != nil {
		return e
	}
	return l.table.add(place.Site{Module: l.last.module, Offset: key.Offset, Kind: kind}, &l.adder)
}

// Lasts reports whether the last address that was found has the same site at any time, unlike one in generated code.
func (l *Locator) Lasts() bool { return l.last.space != nil }

// Return returns the site of a return address, or nil if it is not executable.
func (l *Locator) Return(ra uint64) *dwarfunwind.Entry {
	return l.User(ra&l.sample.Mask-l.back, place.Return)
}

// Kernel returns the id of a kernel address.
func (l *Locator) Kernel(addr uint64, kind place.Kind) uint32 {
	kernel := l.sample.Input.Kernel
	site := place.Site{Module: kernel.Fallback, Offset: addr, Kind: kind}
	if m := l.inKernel; m == nil || l.kernelMap != kernel.Map || addr-m.Start >= m.End-m.Start {
		l.inKernel = kernel.Map.Find(addr)
		l.kernelMap = kernel.Map
	}
	if l.inKernel != nil {
		site.Module = l.inKernel.Module
	}
	if e := l.table.caches[kind].Get(keyOf(site)); e != nil {
		return e.ID
	}
	return l.table.add(site, &l.adder).ID
}

// Run is the hot loop. From a frame whose PC is a return address, it steps
// through the plain frames that follow, and appends them.
func (l *Locator) Run(list *frames.List, core *frame.Core) {
	s, cache, ids := l.sample, &l.table.caches[place.Return], list.Sites
	l.trail.Space = l.spaceNumber()
	l.trail.PastMark = 0
	l.trail.Tracing = list.Tracing
	if list.Tracing {
		l.trail.Cores = slices.Grow(l.trail.Cores[:0], cap(ids))[:cap(ids)]
	}
	for {
		in := &l.last.Region
		if !l.Lasts() {
			in = new(dwarfunwind.Region) // the trail would remember it
		}
		ids = cache.Follow(&l.trail, ids, core, &s.Copy, in, s.Mask, l.back)
		addr := core.PC&s.Mask - l.back
		if l.last.holds(addr) || !l.enter(addr) {
			break
		}
	}
	list.Extend(ids, l.trail.PastMark, l.trail.Cores)
}

// spaceNumber returns a number that no other address space than the sample's has had.
func (l *Locator) spaceNumber() uint32 {
	in := l.sample.Input
	slot := &l.spaces[uint32(in.Record.PID)%uint32(len(l.spaces))]
	if slot.space != in.Space {
		l.numbered++
		*slot = numberedSpace{in.Space, l.numbered}
	}
	return slot.number
}

// RunChain is the hot loop of a recorded chain. It appends the first of some return addresses, as long
// as they are in the last mapping and their rules are framed. It returns their number, and the last, or nil.
func (l *Locator) RunChain(list *frames.List, returns perfdata.Words, back uint64) (n int, last *dwarfunwind.Entry) {
	before := len(list.Sites)
	list.Sites, last = l.table.caches[place.Return].RunChain(list.Sites, returns, &l.last.Region, l.sample.Mask, back)
	return len(list.Sites) - before, last
}

// Prefetch starts to fetch the entry of a user address in any sample. It takes the
// address to be in the last mapping that had its slot. If not, little is lost.
func (l *Locator) Prefetch(s *sample.Sample, addr uint64, kind place.Kind) {
	m := l.slot(s, addr)
	l.table.caches[kind].Prefetch(dwarfunwind.Key{Binary: m.Binary, Offset: addr + m.Bias})
}

// PrefetchKernel starts to fetch the entry of a sampled kernel address.
func (l *Locator) PrefetchKernel(s *sample.Sample) {
	l.table.caches[place.Exact].Prefetch(dwarfunwind.Key{Binary: s.Input.Kernel.Fallback.ID, Offset: s.IP})
}

func (l *Locator) slot(s *sample.Sample, addr uint64) *mapping {
	const golden = 0x9e3779b1
	return &l.recent[(uint32(addr>>18)+uint32(s.Input.Record.PID)<<16)*golden>>(32-recentBits)]
}

// enter makes the mapping of an address the last one, if there is one.
func (l *Locator) enter(addr uint64) bool {
	slot := l.slot(l.sample, addr)
	if slot.space != l.sample.Input.Space || !slot.holds(addr) {
		found, ok := search(l.sample.Input, addr)
		if !ok {
			return false
		}
		*slot = found
	}
	l.last = *slot
	return true
}

func search(in *sample.Input, addr uint64) (mapping, bool) {
	m := in.Space.Map.Find(addr)
	if m == nil {
		return beforeSigpage(in.Space, addr)
	}
	code := m.Module
	if code == nil {
		code = in.Space.JIT
		// What lies at an address changes with time, so this holds for one frame.
		if owner, offset, ok := code.JITOffset(addr, &in.Record); ok {
			return oneAddress(owner, addr, offset), true
		}
	}
	return mapping{dwarfunwind.Region{Start: m.Start, Size: m.End - m.Start, Bias: m.Bias, Binary: code.ID}, code, in.Space}, true
}

// beforeSigpage serves the return address of a trampoline at the very start of 32-bit
// ARM's signal page, as an arm64 kernel has: the call that it would follow lies outside.
func beforeSigpage(addresses *space.Space, addr uint64) (mapping, bool) {
	const callOffset = 2
	ra := addr + callOffset
	m := addresses.Map.Find(ra)
	if m == nil || m.Module == nil || !m.Module.IsSigpage() {
		return mapping{}, false
	}
	return oneAddress(m.Module, addr, ra+m.Bias), true
}

func oneAddress(m *module.Module, addr, offset uint64) mapping {
	return mapping{Region: dwarfunwind.Region{Start: addr, Size: 1, Bias: offset - addr, Binary: m.ID}, module: m}
}
