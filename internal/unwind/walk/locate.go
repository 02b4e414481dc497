package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

// A span is a mapping as the walk uses it.
type span struct {
	dwarfunwind.Region // whose Binary is the module's id
	module             *module.Module
	space              *space.Space
}

const spanBits = 9

// spanOf returns the slot in which the mapping of an address is kept.
func (w *Walker) spanOf(addr uint64) *span {
	return &w.spans[(uint32(addr>>18)+uint32(w.in.Record.PID)<<16)*0x9e3779b1>>(32-spanBits)]
}

// locate returns the mapping of an address, or nil. A few probes of a small
// table, keyed by the address space's version, spare most searches.
func (w *Walker) locate(addr uint64) *span {
	s := w.spanOf(addr)
	if s.space == w.in.Space && addr-s.Start < s.Size {
		return s
	}
	m := w.in.Space.Map.Find(addr)
	if m == nil {
		return w.beforeSigpage(addr, s)
	}
	*s = span{Region: dwarfunwind.Region{Start: m.Start, Size: m.End - m.Start, Bias: m.Bias}, module: m.Module, space: w.in.Space}
	if m.Module == nil {
		s.module = w.in.Space.JIT
		if offset, ok := s.module.JITOffset(addr, &w.in.Record); ok {
			// What lies at an address changes with time, so this holds for one frame.
			s.Start, s.Size, s.Bias, s.space = addr, 1, offset-addr, nil
		}
	}
	s.Binary = s.module.ID
	return s
}

// entry returns the site of an address, or nil if it is not executable.
func (w *Walker) entry(addr uint64, kind SiteKind) *dwarfunwind.Entry {
	if !w.inRegion(addr) && !w.enter(addr) {
		return nil
	}
	key := dwarfunwind.Key{Binary: w.Region.Binary, Offset: addr + w.Region.Bias}
	if e := w.sites.caches[kind].Get(key); e != nil {
		return e
	}
	return w.sites.add(Site{Module: w.module, Offset: key.Offset, Kind: kind}, &w.adder)
}

func (w *Walker) inRegion(addr uint64) bool { return addr-w.Region.Start < w.Region.Size }

// enter moves the walk to the mapping of an address, if there is one.
func (w *Walker) enter(addr uint64) bool {
	s := w.locate(addr)
	if s != nil {
		w.Region, w.module, w.space = s.Region, s.module, s.space
	}
	return s != nil
}

// returnSite returns the site of a return address, or nil if it is not executable.
func (w *Walker) returnSite(ra uint64) *dwarfunwind.Entry {
	return w.entry(ra&w.Mask-w.Back, Return)
}
