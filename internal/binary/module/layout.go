package module

import (
	"cmp"
	"debug/elf"
	"path/filepath"

	"github.com/perfunwind/perfunwind/internal/binary/object"
)

const page = 4096

// A Region is a part of a module that a profile shows as one mapping. Where Limit is not known, it is Start.
//
// A process's real mappings will not do. pprof matches samples to instructions by
// address alone, and "go tool pprof" assumes that a mapping starts at its segment's
// address rounded down to the segment's alignment. So that is how regions are made.
type Region struct {
	Start, Limit, Offset uint64
	// Stray says that it stands for kernel addresses outside the module's code.
	Stray bool
}

// A Place is where a profile shows an offset.
type Place struct {
	Region  Region
	Address uint64
	// InBinary is the address in the module's Binary, if it has one. It is NoAddress for an offset that is not loaded.
	InBinary uint64
}

// NoAddress is an address at which no binary has anything.
const NoAddress = 1<<64 - 1

// A Layout places a module's offsets, most quickly if they come in order.
type Layout struct {
	module  *Module
	binary  *object.Binary
	segment elf.ProgHeader // that of the last offset
}

// Layout returns the module's layout. Its file must have been verified.
func (m *Module) Layout() *Layout { return &Layout{module: m, binary: m.Binary()} }

// Place returns where a profile shows an offset.
func (l *Layout) Place(offset uint64) Place {
	switch m := l.module; {
	case m.kind == opaque: // there is nothing to look its address up in, and it may be a kernel's
		return Place{}
	case m.IsKernel():
		return m.placeInKernel(offset)
	case m.kind == jitCode:
		_, addr := m.jit.dumped(offset)
		return Place{Address: addr}
	case l.binary == nil || !l.findSegment(offset):
		return Place{Address: offset, InBinary: NoAddress}
	}
	s := &l.segment
	addr := offset - s.Off + s.Vaddr
	before := min(s.Vaddr%max(s.Align, page), s.Off)
	region := Region{Start: s.Vaddr - before, Limit: s.Vaddr + s.Memsz, Offset: s.Off - before}
	return Place{Region: region, Address: addr, InBinary: addr}
}

// findSegment makes segment the one that loads an offset, if there is one.
func (l *Layout) findSegment(offset uint64) bool {
	if offset-l.segment.Off < l.segment.Filesz {
		return true
	}
	addr, ok := l.binary.File.Address(offset)
	if ok {
		l.segment = *l.binary.File.Load(addr)
	}
	return ok
}

const (
	// maxKernelCode bounds a kernel or a module whose mapping perf let reach to the end of the address space.
	maxKernelCode = 128 << 20
	// strayStart is where the region for addresses outside a kernel module's code starts.
	strayStart = 2 * maxKernelCode
)

// placeInKernel gives an address relative to the start of the module's code.
//
// Where that code was loaded is a secret of the recorded machine. Only the landmark's place in
// its page is kept, which is the same in every boot, and by which pprof lines up a vmlinux.
// A stray address, as of a BPF program that has been freed, is dropped: its distance would give the secret away.
func (m *Module) placeInKernel(recorded uint64) Place {
	k, inBinary := m.kernel, recorded-m.slide
	origin := cmp.Or(k.LandmarkAddr, k.Start)
	if recorded-origin >= maxKernelCode || k.End > origin && recorded >= k.End {
		return Place{Region: Region{Start: strayStart, Limit: strayStart, Stray: true}, Address: strayStart, InBinary: inBinary}
	}
	start := k.LandmarkAddr % page
	return Place{Region: Region{Start: start, Limit: start}, Address: recorded - origin + start, InBinary: inBinary}
}

// File returns the path and the build id that a profile gives a region.
func (l *Layout) File(r Region) (path string, buildID []byte) {
	m := l.module
	switch {
	case r.Stray:
		return "[kernel]", nil
	case m.IsKernel():
		return m.Path + m.kernel.Landmark, m.BuildID()
	case m.IsFile() && l.binary != nil && filepath.Base(l.binary.File.Path) == m.Name():
		// pprof can disassemble it there. A copy in a cache has another name, and is found by its build id.
		here, _ := filepath.Abs(l.binary.File.Path)
		return here, m.BuildID()
	}
	return m.Path, m.BuildID()
}
