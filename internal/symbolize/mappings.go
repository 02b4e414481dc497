package symbolize

import (
	"debug/elf"
	"encoding/hex"
	"path/filepath"

	"github.com/perfunwind/perfunwind/internal/model"
	"github.com/perfunwind/perfunwind/internal/module"
	"github.com/perfunwind/perfunwind/internal/walk"
)

const page = 4096

// locate makes a location of each distinct address, and the mappings that hold them.
// It returns the offset of each location, and its address in the binary if there is one.
//
// A process's real mappings will not do. pprof matches samples to instructions by
// address alone, and "go tool pprof" assumes that a mapping starts at its segment's
// address rounded down to the segment's alignment. So that is how they are made.
func (g *group) locate() (offsets, addrs []uint64) {
	m, b := g.module, g.module.Binary()
	g.Locations = make([]model.Location, 0, len(g.sites))
	offsets, addrs = make([]uint64, 0, len(g.sites)), make([]uint64, 0, len(g.sites))
	var segment elf.ProgHeader
	for i := range g.sites {
		ref := &g.sites[i]
		if i > 0 && ref.offset == g.sites[i-1].offset && (ref.kind == walk.Function) == (g.sites[i-1].kind == walk.Function) {
			ref.location = g.sites[i-1].location
			continue
		}
		l, addr := model.Location{Address: ref.offset}, ref.offset
		switch {
		case m.Kind == module.Opaque && ref.kind == walk.Function:
			l.Address = 0
		case m.Kind.IsKernel():
			addr -= m.Slide
			l.Mapping = g.mapping(m.Start, m.Start, m.LandmarkAddr, l.Address)
		case m.Kind == module.JIT:
			l.Address = m.JITAddress(ref.offset)
			l.Mapping = g.mapping(0, 0, 0, l.Address)
		case b != nil && (ref.offset-segment.Off < segment.Filesz || loads(b, ref.offset, &segment)):
			addr = ref.offset - segment.Off + segment.Vaddr
			before := min(segment.Vaddr%max(segment.Align, page), segment.Off)
			l.Address, l.Mapping = addr, g.mapping(segment.Vaddr-before, pageUp(segment.Vaddr+segment.Memsz), segment.Off-before, addr)
		default:
			addr = 1<<64 - 1
			l.Mapping = g.mapping(0, 0, 0, l.Address)
		}
		g.Locations = append(g.Locations, l)
		offsets, addrs = append(offsets, ref.offset), append(addrs, addr)
		ref.location = uint32(len(g.Locations))
	}

	id := hex.EncodeToString(m.BuildID())
	for i := range g.Mappings {
		mapping := &g.Mappings[i]
		mapping.File, mapping.BuildID, mapping.Kernel = m.Path+m.Landmark, id, m.Kind.IsKernel()
		if b != nil && m.Kind == module.File && filepath.Base(b.File.Path) == m.Name() {
			// pprof can disassemble it there. A copy in a cache has another name, and is found by its build id.
			mapping.File, _ = filepath.Abs(b.File.Path)
		}
	}
	return offsets, addrs
}

func loads(b *module.Binary, offset uint64, segment *elf.ProgHeader) bool {
	addr, ok := b.File.Address(offset)
	if ok {
		*segment = *b.File.Load(addr)
	}
	return ok
}

func pageUp(addr uint64) uint64 { return max(addr, (addr+page-1)&^(page-1)) }

// mapping returns the id of a mapping, which it adds or widens to hold addr.
// Addresses come in order, so only the last mapping can be the same.
func (g *group) mapping(start, limit, offset, addr uint64) uint32 {
	i := len(g.Mappings) - 1
	if i < 0 || g.Mappings[i].Offset != offset || g.Mappings[i].Start != start && !g.module.Kind.IsKernel() {
		i, g.Mappings = i+1, append(g.Mappings, model.Mapping{Start: start, Limit: limit, Offset: offset})
	}
	known := &g.Mappings[i]
	known.Start, known.Limit = min(known.Start, addr), max(known.Limit, pageUp(addr+1))
	return uint32(i + 1)
}

// An addressSpace hands out address ranges that do not overlap.
type addressSpace struct{ next uint64 }

// place returns what to add to the addresses of one module's mappings.
// The kernel keeps its own, and so does a main program with a fixed address.
func (s *addressSpace) place(mappings []model.Mapping) (base uint64) {
	if len(mappings) == 0 || mappings[0].Kernel {
		return 0
	}
	const alignment = 1 << 32
	if s.next > 0 || mappings[0].Start < 64<<10 {
		base = max(s.next, alignment)
	}
	for _, m := range mappings {
		s.next = max(s.next, (base+m.Limit+alignment-1)&^(alignment-1))
	}
	return base
}
