package elffile

import (
	"cmp"
	"debug/elf"
	"sort"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// An Import is what the loader puts in a GOT slot: the function called Name,
// or the one at Address in this file, or if Ifunc, whichever that one chooses.
type Import struct {
	Name    []byte
	Address uint64
	Ifunc   bool
}

// Imports returns the relocations of the GOT by slot address.
func (f *File) Imports() map[uint64]Import {
	var low, high uint64
	for _, s := range f.Sections {
		if strings.HasPrefix(s.Name, ".got") || strings.HasPrefix(s.Name, ".igot") {
			if high == 0 || s.Addr < low {
				low = s.Addr
			}
			high = max(high, s.Addr+s.Size)
		}
	}
	imports := map[uint64]Import{}
	typeBits := 8 + 6*(f.WordSize-4)
	dynamic := cmp.Or(f.Dynamic(elf.DT_RELA), f.Dynamic(elf.DT_REL)) //nolint:misspell // ELF's name
	relative := cmp.Or(f.Dynamic(elf.DT_RELACOUNT), f.Dynamic(elf.DT_RELCOUNT))
	budget := len(f.data) // sections cannot hold more than the file, unless they overlap
	for _, s := range f.Sections {
		hasAddends := s.Type == elf.SHT_RELA //nolint:misspell // ELF's name
		if !hasAddends && s.Type != elf.SHT_REL || s.Flags&elf.SHF_ALLOC == 0 || s.Link >= uint32(len(f.Sections)) {
			continue
		}
		if budget -= len(s.Data()); budget < 0 {
			break
		}
		symbols, rest := f.symbolTable(f.Sections[s.Link]), uint64(f.WordSize) // of an entry, after its slot
		if hasAddends {
			rest *= 2
		}
		c := cursor.New(s.Data())
		if s.Addr == dynamic {
			c.Skip(f.relativeBefore(low, s.Data(), uint64(f.WordSize)+rest, relative))
		}
		for c.Len() > 0 {
			slot := c.Uint(f.WordSize)
			if slot < low || slot >= high {
				c.Skip(rest)
				continue
			}
			info := c.Uint(f.WordSize)
			var addend uint64
			if hasAddends {
				addend = c.Uint(f.WordSize)
			} else {
				inPlace := cursor.New(f.From(slot))
				addend = inPlace.Uint(f.WordSize)
			}
			if index := info >> typeBits; index == 0 {
				imports[slot] = Import{Address: addend, Ifunc: info == f.CPU.Relocations.Ifunc}
			} else if index < uint64(symbols.len()) {
				symbol := symbols.at(int(index))
				imports[slot] = Import{Name: symbol.Name()}
			}
		}
	}
	return imports
}

// relativeBefore returns how many bytes the relative relocations of slots before an address take.
// Linkers put those first, counted and sorted, and a large library has megabytes of them.
func (f *File) relativeBefore(addr uint64, relocations []byte, entrySize, count uint64) uint64 {
	count = min(count, uint64(len(relocations))/entrySize)
	return entrySize * uint64(sort.Search(int(count), func(i int) bool {
		c := cursor.At(relocations, uint64(i)*entrySize)
		return c.Uint(f.WordSize) >= addr
	}))
}
