package symbolize

import (
	"encoding/hex"

	"github.com/perfunwind/perfunwind/internal/base/radix"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A position is what a location's names are looked up by.
type position struct {
	offset   uint64
	inBinary uint64 // see module.Place
}

// locate makes a location of each distinct address, and the mappings that hold them. It returns the locations' positions.
func (g *group) locate() []position {
	radix.Sort(g.sites, func(ref siteRef) uint64 { return ref.offset })
	layout := g.module.Layout()
	g.Locations = make([]model.Location, 0, len(g.sites))
	positions := make([]position, 0, len(g.sites))
	for i := range g.sites {
		ref := &g.sites[i]
		if i > 0 && ref.sharesLocation(&g.sites[i-1]) {
			ref.location = g.sites[i-1].location
			continue
		}
		place := layout.Place(ref.offset)
		l := model.Location{Address: place.Address}
		if isMarker := g.module.IsOpaque() && ref.kind == walk.Function; !isMarker {
			l.Mapping = g.mapping(layout, place)
		}
		g.Locations = append(g.Locations, l)
		positions = append(positions, position{ref.offset, place.InBinary})
		ref.location = uint32(len(g.Locations))
	}
	return positions
}

func (ref *siteRef) sharesLocation(other *siteRef) bool {
	return ref.offset == other.offset && (ref.kind == walk.Function) == (other.kind == walk.Function)
}

func pageUp(addr uint64) uint64 {
	const page = 4096
	return max(addr, (addr+page-1)&^(page-1))
}

// mapping returns the id of a mapping, which it adds or widens to hold a place.
// Places come in order, so only the last mapping can be the same.
func (g *group) mapping(layout *module.Layout, place module.Place) uint32 {
	region, n := place.Region, len(g.Mappings)
	if n == 0 || g.Mappings[n-1].Offset != region.Offset || g.Mappings[n-1].Start != region.Start {
		file, id := layout.File(region)
		g.Mappings = append(g.Mappings, model.Mapping{
			Start: region.Start, Limit: pageUp(region.Limit), Offset: region.Offset,
			File: file, BuildID: hex.EncodeToString(id), Kernel: g.module.IsKernel(),
		})
	}
	last := &g.Mappings[len(g.Mappings)-1]
	last.Start = min(last.Start, place.Address)
	last.Limit = max(last.Limit, pageUp(place.Address+1))
	return uint32(len(g.Mappings))
}

// An addressSpace hands out address ranges that do not overlap.
type addressSpace struct{ next, kernels uint64 }

// kernelBase is in the upper half, as pprof expects of a kernel, but where no real one lies.
const kernelBase = 0xf000_0000_0000_0000

// place returns what to add to the addresses of one module's mappings.
// A main program with a fixed address keeps its own.
func (s *addressSpace) place(mappings []model.Mapping) (base uint64) {
	const alignment = 1 << 32
	if len(mappings) == 0 {
		return 0
	}
	if mappings[0].Kernel {
		base = kernelBase + s.kernels*alignment
		s.kernels++
		return base
	}
	if s.next > 0 || mappings[0].Start < 64<<10 {
		base = max(s.next, alignment)
	}
	for _, m := range mappings {
		s.next = max(s.next, (base+m.Limit+alignment-1)&^(alignment-1))
	}
	return base
}
