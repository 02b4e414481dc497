package elffile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"iter"
	"math"
	"sort"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/base/radix"
)

// A Symbol is an entry of a symbol table.
type Symbol struct {
	Start, End uint64 // equal if it has no size
	Thumb      bool
	Type       elf.SymType

	bind    elf.SymBind
	section uint16
	name    uint32
	strings *[]byte
}

// Name returns the symbol's name, which points into the file.
func (s *Symbol) Name() []byte {
	c := cursor.At(*s.strings, uint64(s.name))
	return c.CString()
}

// HasName reports whether the symbol has one of the names, with or without a suffix such as ".cold".
// It reads no more of a long name than it must.
func (s *Symbol) HasName(names ...string) bool {
	text := (*s.strings)[min(uint64(s.name), uint64(len(*s.strings))):]
	for _, name := range names {
		if n := len(name); len(text) > n && text[0] == name[0] && string(text[:n]) == name {
			if text[n] == 0 || text[n] == '@' || bytes.HasPrefix(text[n:], []byte(".cold")) {
				return true
			}
		}
	}
	return false
}

// A symbolTable is a symbol section with its strings.
type symbolTable struct {
	file    *File
	data    []byte
	strings *[]byte
	size    int // of an entry
}

func (f *File) symbolTable(s *Section) symbolTable {
	t := symbolTable{file: f, strings: new([]byte), size: 8 + 2*f.WordSize}
	if s != nil && s.Link < uint32(len(f.Sections)) {
		t.data, *t.strings = s.Data(), f.Sections[s.Link].Data()
	}
	return t
}

func (t *symbolTable) len() int { return len(t.data) / t.size }

func (t *symbolTable) at(i int) Symbol {
	le, b := binary.LittleEndian, t.data[i*t.size:]
	s := Symbol{name: le.Uint32(b), strings: t.strings}
	var info uint8
	if t.file.WordSize == 8 {
		info, s.section, s.Start, s.End = b[4], le.Uint16(b[6:]), le.Uint64(b[8:]), le.Uint64(b[16:])
	} else {
		s.Start, s.End, info, s.section = uint64(le.Uint32(b[4:])), uint64(le.Uint32(b[8:])), b[12], le.Uint16(b[14:])
	}
	s.Type, s.bind = elf.ST_TYPE(info), elf.ST_BIND(info)
	if t.file.CPU.ABI.ModeBit != 0 && s.Type != elf.STT_NOTYPE {
		s.Thumb, s.Start = s.Start&1 != 0, s.Start&^1
	}
	s.End += s.Start
	return s
}

// isCode reports whether the i-th symbol is a function, or a label among instructions. It is much quicker than at.
func (t *symbolTable) isCode(i int) bool {
	le, b := binary.LittleEndian, t.data[i*t.size:]
	info := b[4:] // and the section two bytes on
	if t.file.WordSize == 4 {
		info = b[12:]
	}
	if kind := elf.ST_TYPE(info[0]); kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC && kind != elf.STT_NOTYPE {
		return false
	}
	section, sections := int(le.Uint16(info[2:])), t.file.Sections
	return le.Uint32(b) != 0 && section < len(sections) && sections[section].Flags&elf.SHF_EXECINSTR != 0
}

// CodeSymbols yields the functions and labels in ".symtab" or ".dynsym", in the table's order.
func (f *File) CodeSymbols(section string) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		if f == nil {
			return
		}
		t := f.symbolTable(f.Section(section))
		for i := range t.len() {
			if t.isCode(i) && !yield(t.at(i)) {
				return
			}
		}
	}
}

// SymbolAddress searches .symtab for a symbol of any type.
func (f *File) SymbolAddress(name string) (uint64, bool) {
	t := f.symbolTable(f.Section(".symtab"))
	for i := t.len() - 1; i >= 0 && name != ""; i-- { // global symbols come last
		if s := t.at(i); s.HasName(name) {
			return s.Start, true
		}
	}
	return 0, false
}

// Symbols finds the function at an address in one symbol table.
type Symbols struct {
	table     symbolTable
	functions []symbolRef // by address, one for each
	modes     []symbolRef // ARM's $a and $t
}

type symbolRef struct {
	start uint64
	index int32
	size  uint32 // saturated; it is here so that sorted symbols need not be read again, all over the table
}

// Symbols indexes ".symtab" or ".dynsym". It returns nil if the file has no such functions.
func (f *File) Symbols(section string) *Symbols {
	if f.Section(section) == nil {
		return nil
	}
	x := &Symbols{table: f.symbolTable(f.Section(section))}
	t := &x.table
	all := make([]symbolRef, 0, t.len())
	for i := range t.len() {
		if !t.isCode(i) {
			continue
		}
		s := t.at(i)
		ref := symbolRef{s.Start, int32(i), uint32(min(s.End-s.Start, math.MaxUint32))}
		if s.Type != elf.STT_NOTYPE {
			all = append(all, ref)
		} else if name := s.Name(); bytes.HasPrefix(name, []byte("$a")) || bytes.HasPrefix(name, []byte("$t")) {
			x.modes = append(x.modes, ref)
		} else if !bytes.HasPrefix(name, []byte("$")) && !bytes.HasPrefix(name, []byte(".L")) {
			all = append(all, ref)
		}
	}
	sortRefs(all)
	sortRefs(x.modes)

	x.functions = all[:0]
	var last *symbolRef
	for _, ref := range all {
		switch {
		case last != nil && ref.start == last.start:
			if a, b := t.at(int(ref.index)), t.at(int(last.index)); preferred(&a, &b) {
				*last = ref
			}
		case last != nil && ref.size == 0 && ref.start-last.start < uint64(last.size): // a label inside a function
		default:
			x.functions = append(x.functions, ref)
			last = &x.functions[len(x.functions)-1]
		}
	}
	if len(x.functions) == 0 {
		return nil
	}
	return x
}

func sortRefs(refs []symbolRef) { radix.Sort(refs, func(r symbolRef) uint64 { return r.start }) }

// preferred reports whether a is a better name than its alias b: the one that programs call.
func preferred(a, b *Symbol) bool {
	rank := func(s *Symbol) int {
		r := [elf.STB_HIPROC + 1]int{elf.STB_GLOBAL: 2, elf.STB_WEAK: 1}[s.bind]
		if s.End > s.Start {
			r += 4
		}
		return r
	}
	if rank(a) != rank(b) {
		return rank(a) > rank(b)
	}
	x, y := a.Name(), b.Name()
	underscores := func(name []byte) int { return len(name) - len(bytes.TrimLeft(name, "_")) }
	return cmp.Or(underscores(x)-underscores(y), len(x)-len(y), bytes.Compare(x, y)) < 0
}

// after returns the index of the first of refs that starts after addr.
func after(refs []symbolRef, addr uint64) int {
	return sort.Search(len(refs), func(i int) bool { return refs[i].start > addr })
}

// Find returns the function that holds addr, and whether its size is known.
// One without a size is taken to reach the next symbol or the end of its section.
func (x *Symbols) Find(addr uint64) (s Symbol, sized, ok bool) {
	if x == nil {
		return Symbol{}, false, false
	}
	const maxNested = 4 // assembly can put a few functions inside another
	next := after(x.functions, addr)
	for i := next - 1; i >= max(next-maxNested, 0); i-- {
		s = x.table.at(int(x.functions[i].index))
		if sized = s.End > s.Start; !sized && i == next-1 {
			section := x.table.file.Sections[s.section]
			if s.End = section.Addr + section.Size; next < len(x.functions) {
				s.End = min(s.End, x.functions[next].start)
			}
		}
		if addr < s.End {
			return s, sized, true
		}
	}
	return Symbol{}, false, false
}

// Thumb reports whether the 32-bit ARM code at addr is Thumb, if the table says.
func (x *Symbols) Thumb(addr uint64) (thumb, ok bool) {
	if x == nil {
		return false, false
	}
	s, _, ok := x.Find(addr)
	if i := after(x.modes, addr); i > 0 && (!ok || x.modes[i-1].start >= s.Start) {
		mode := x.table.at(int(x.modes[i-1].index))
		return mode.Name()[1] == 't', true
	}
	return s.Thumb, ok && s.Type != elf.STT_NOTYPE
}
