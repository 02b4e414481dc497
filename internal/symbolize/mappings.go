package symbolize

import (
	"cmp"
	"debug/elf"
	"encoding/hex"
	"path/filepath"

	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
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
		case m.Kind == module.Opaque: // there is nothing to look its address up in, and it may be a kernel's
			l.Address = 0
			l.Mapping = g.mapping(0, 0, 0, 0)
		case m.Kind.IsKernel():
			addr -= m.Slide
			l.Address, l.Mapping = g.locateInKernel(ref.offset)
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
		if mapping.Kernel && mapping.Start >= strayStart {
			mapping.File, mapping.BuildID = "[kernel]", ""
		}
		if b != nil && m.Kind == module.File && filepath.Base(b.File.Path) == m.Name() {
			// pprof can disassemble it there. A copy in a cache has another name, and is found by its build id.
			mapping.File, _ = filepath.Abs(b.File.Path)
		}
	}
	return offsets, addrs
}

const (
	// maxKernelCode bounds a kernel or a module whose mapping perf let reach to the end of the address space.
	maxKernelCode = 128 << 20
	// strayStart is where the mapping for addresses outside a kernel module's code starts.
	strayStart = 2 * maxKernelCode
)

// locateInKernel returns an address relative to the start of the group's kernel code, and its mapping.
//
// Where that code was loaded is a secret of the recorded machine. Only the landmark's place in
// its page is kept, which is the same in every boot, and by which pprof lines up a vmlinux.
// A stray address, as of a BPF program that has been freed, is dropped: its distance would give the secret away.
func (g *group) locateInKernel(recorded uint64) (addr uint64, mapping uint32) {
	m := g.module
	origin := cmp.Or(m.LandmarkAddr, m.Start)
	if recorded-origin >= maxKernelCode || m.End > origin && recorded >= m.End {
		return strayStart, g.mapping(strayStart, strayStart, 0, strayStart)
	}
	start := m.LandmarkAddr % page
	addr = recorded - origin + start
	return addr, g.mapping(start, start, 0, addr)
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
	if i < 0 || g.Mappings[i].Offset != offset || g.Mappings[i].Start != start {
		i, g.Mappings = i+1, append(g.Mappings, model.Mapping{Start: start, Limit: limit, Offset: offset})
	}
	known := &g.Mappings[i]
	known.Start, known.Limit = min(known.Start, addr), max(known.Limit, pageUp(addr+1))
	return uint32(i + 1)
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
