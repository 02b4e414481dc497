// Package object reads one binary: its unwind tables, functions, stubs and roots.
// It opens no file. Addresses are link-time addresses.
package object

import (
	"cmp"
	"debug/elf"
	"sync"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/arm/ehabi"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/gotab"
)

// A Binary is an ELF file and all that can be read from it and its
// debug file. Each function among its fields does its work on the first call.
type Binary struct {
	File  *elffile.File
	Arch  frame.Arch
	Code  insn.Code
	Entry uint64 // 0 unless it is a program or the loader

	// These are nil, or return nil, where the binary has no such thing.
	EHFrame    *dwarfunwind.Table
	EHABI      *ehabi.Table
	Go         *gotab.Table
	DebugFrame func() *dwarfunwind.Table
	DebugFile  func() *elffile.File
	DWARF      func() *dwarfinfo.Data

	source  Source
	symbols func() []*elffile.Symbols
	stubs   func() []insn.Stub
	imports func() map[uint64]elffile.Import
	roots   func() []elffile.Symbol
	exports func() map[string][]elffile.Symbol
	plts    []*elffile.Section
}

// A Source is what only the finder of a file can say of it.
type Source interface {
	// MappedName returns the base name under which a process mapped the file, or "" for a kernel or a vDSO.
	MappedName() string
	// DebugFile finds the separate debug file, or returns nil.
	DebugFile() *elffile.File
	// Companions finds the files to which the DWARF in a file refers.
	Companions(*elffile.File) dwarfinfo.Companions
	// Damaged is told of a part that cannot be read.
	Damaged(detail string)
}

// New returns the binary in a file.
func New(f *elffile.File, source Source) *Binary {
	b := &Binary{File: f, Arch: frame.ArchOfELF(f.Machine), source: source, Go: gotab.New(f)}
	cpu := arch.Of(b.Arch)
	b.Code = cpu.Code(f.From, b.InPLT)
	b.Entry = b.findEntry()
	b.DebugFile = sync.OnceValue(source.DebugFile)
	b.DebugFrame = sync.OnceValue(b.loadDebugFrame)
	b.DWARF = sync.OnceValue(b.loadDWARF)
	b.symbols = sync.OnceValue(b.loadSymbols)
	b.stubs = sync.OnceValue(b.loadStubs)
	b.imports = sync.OnceValue(f.Imports)
	b.roots = sync.OnceValue(b.findRoots)
	b.exports = sync.OnceValue(b.loadExports)
	for _, name := range []string{".plt", ".plt.sec", ".plt.got", ".iplt"} {
		if s := f.Section(name); s != nil {
			b.plts = append(b.plts, s)
		}
	}

	eh := dwarfunwind.EHFrame{
		Frames: b.loaded(".eh_frame", elf.PT_NULL), Header: b.loaded(".eh_frame_hdr", elf.PT_GNU_EH_FRAME),
		TextBase: b.address(".text"), DataBase: b.address(".got.plt", ".got"), Memory: f.From,
	}
	if eh.Frames.Data != nil || eh.Header.Data != nil {
		b.EHFrame = dwarfunwind.NewEHFrame(b.Arch, eh)
	}
	if index := b.loaded(".ARM.exidx", elf.PT_ARM_EXIDX); cpu.HasEHABI && index.Data != nil {
		b.EHABI = ehabi.New(index, f.From)
	}
	return b
}

// loaded returns a section, or in a file without section headers, the segment that holds it.
func (b *Binary) loaded(name string, segment elf.ProgType) dwarfunwind.Section {
	if s := b.File.Section(name); s != nil {
		return dwarfunwind.Section{Data: s.Data(), Addr: s.Addr}
	}
	if p, ok := b.File.Prog(segment); ok && segment != elf.PT_NULL {
		data := b.File.From(p.Vaddr)
		return dwarfunwind.Section{Data: data[:min(uint64(len(data)), p.Filesz)], Addr: p.Vaddr}
	}
	return dwarfunwind.Section{}
}

// address returns that of the first of the named sections that exists, or 0.
func (b *Binary) address(names ...string) uint64 {
	for _, name := range names {
		if s := b.File.Section(name); s != nil {
			return s.Addr
		}
	}
	return 0
}

func (b *Binary) loadDWARF() *dwarfinfo.Data {
	f := cmp.Or(b.DebugFile(), b.File)
	return dwarfinfo.New(f, b.source.Companions(f))
}

func (b *Binary) loadDebugFrame() *dwarfunwind.Table {
	s := b.File.Section(".debug_frame")
	if s == nil {
		s = b.DebugFile().Section(".debug_frame")
	}
	if s == nil {
		return nil
	}
	return dwarfunwind.NewDebugFrame(b.Arch, s.Data())
}

// FDE finds the call frame information of an address, in either section.
func (b *Binary) FDE(addr uint64) (fde dwarfunwind.FDE, section string, ok bool) {
	if b.EHFrame != nil {
		if fde, ok := b.EHFrame.Find(addr); ok {
			return fde, ".eh_frame", true
		}
	}
	if table := b.DebugFrame(); table != nil {
		fde, ok = table.Find(addr)
	}
	return fde, ".debug_frame", ok
}
