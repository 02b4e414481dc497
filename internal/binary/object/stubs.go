package object

import (
	"cmp"
	"slices"
	"sort"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// InPLT reports whether addr is in one of the sections of PLT stubs.
func (b *Binary) InPLT(addr uint64) bool {
	return slices.ContainsFunc(b.plts, func(s *elffile.Section) bool { return addr-s.Addr < s.Size })
}

func (b *Binary) loadStubs() []insn.Stub {
	var stubs []insn.Stub
	for _, s := range b.plts {
		stubs = append(stubs, b.Code.Stubs(s.Addr, s.Addr+s.Size, b.address(".got.plt", ".got"))...)
	}
	imports := b.imports()
	// The first entry calls the loader, through a slot that has no relocation.
	stubs = slices.DeleteFunc(stubs, func(s insn.Stub) bool { _, ok := imports[s.Slot]; return !ok })
	slices.SortFunc(stubs, func(a, b insn.Stub) int { return cmp.Compare(a.Start, b.Start) })
	return stubs
}

// Stub returns the PLT stub at addr.
func (b *Binary) Stub(addr uint64) (insn.Stub, bool) {
	if !b.InPLT(addr) {
		return insn.Stub{}, false
	}
	stubs := b.stubs()
	if i := sort.Search(len(stubs), func(i int) bool { return stubs[i].End > addr }); i < len(stubs) && stubs[i].Start <= addr {
		return stubs[i], true
	}
	return insn.Stub{}, false
}

// Import returns what a GOT slot will hold, and the name of that if it has one.
func (b *Binary) Import(slot uint64) ([]byte, elffile.Import) {
	imported := b.imports()[slot]
	if imported.Ifunc {
		for _, table := range b.symbols() {
			if s, _, ok := table.Find(imported.Address); ok {
				return s.Name(), imported
			}
		}
	}
	return imported.Name, imported
}

func (b *Binary) loadExports() map[string][]elffile.Symbol {
	exports := map[string][]elffile.Symbol{}
	for s := range b.File.CodeSymbols(".dynsym") {
		exports[string(s.Name())] = append(exports[string(s.Name())], s)
	}
	return exports
}

// Exports returns the functions that other binaries get by a name, one for each version of it.
func (b *Binary) Exports(name []byte) []elffile.Symbol { return b.exports()[string(name)] }
