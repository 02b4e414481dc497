package gotab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"iter"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// Words of runtime.moduledata, which points to the header and completes it.
const (
	namesWord       = 1
	minPCWord       = 20
	maxPCWord       = 21
	textWord        = 22
	funcDataWord118 = 38
	funcDataWord120 = 40
	moduleWords     = 48
)

// maxCandidates bounds how many look-alikes of a header, or of a pointer to
// it, are followed up. Real files have one or two.
const maxCandidates = 32

// findModule finds the header and its moduledata without the help of symbols.
func findModule(f *elffile.File) *module {
	tried := 0
	// Until Go 1.25 the header needed a relocation. That gave its section
	// another name in a PIE, which an external linker merges into .data.rel.ro.
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"} {
		s := f.Section(name)
		for at := range matches(s.Data(), []byte{0xff, 0xff, 0xff, 0, 0}) {
			addr := s.Addr + at - 1 // the first byte of the magic varies
			if addr%4 != 0 {
				continue
			}
			m := parseHeader(f.From(addr), addr, f.WordSize)
			if m == nil {
				continue
			}
			if m.complete(f, addr) {
				return m
			}
			if tried++; tried == maxCandidates {
				return nil
			}
		}
	}
	return nil
}

// complete fills in what only the moduledata of the header at an address tells.
func (m *module) complete(f *elffile.File, header uint64) bool {
	for _, addr := range pointersTo(f, header) {
		words := readModuleData(f, addr)
		// The runtime makes the same checks. They fail too if an external
		// linker moved parts of the code apart, when all offsets would be wrong.
		text := words[textWord]
		if words[namesWord] != m.namesAddr || words[minPCWord] != text+m.entry(0) || words[maxPCWord] != text+m.entry(m.count) {
			continue
		}
		m.text, m.funcData, m.wrapperID = text, f.From(m.funcDataAddr(f, &words)), m.findWrapperID()
		return true
	}
	return false
}

func (m *module) funcDataAddr(f *elffile.File, words *[moduleWords]uint64) uint64 {
	if m.magic == magic118 {
		return words[funcDataWord118]
	}
	tables := f.Section(".gopclntab")
	if tables == nil || f.Section(".go.module") == nil {
		return words[funcDataWord120]
	}
	// Fields come and go with no new magic. Since Go 1.26 the data lies in the
	// tables' section, which tells its pointer from its neighbours.
	for _, addr := range words[funcDataWord120:] {
		if addr-tables.Addr < tables.Size {
			return addr
		}
	}
	return 0
}

// pointersTo returns the places where a moduledata could be that hold a given address.
func pointersTo(f *elffile.File, target uint64) []uint64 {
	pattern := binary.LittleEndian.AppendUint64(nil, target)[:f.WordSize]
	var found []uint64
	for _, name := range []string{".go.module", ".noptrdata"} { // since Go 1.26, and before
		s := f.Section(name)
		for at := range matches(s.Data(), pattern) {
			if found = append(found, s.Addr+at); len(found) == maxCandidates {
				break
			}
		}
		if found != nil {
			return found
		}
	}
	for addr, value := range relocations(f) {
		if value == target && len(found) < maxCandidates {
			found = append(found, addr)
		}
	}
	return found
}

// readModuleData returns the words at addr as they are once loaded at the link-time address.
func readModuleData(f *elffile.File, addr uint64) (words [moduleWords]uint64) {
	c := cursor.New(f.From(addr))
	for i := range words {
		words[i] = c.Uint(f.WordSize)
	}
	if words[0] == 0 {
		for at, value := range relocations(f) {
			if i := (at - addr) / uint64(f.WordSize); i < moduleWords {
				words[i] = value
			}
		}
	}
	return words
}

// relocations yields the address and value of each pointer that a RELATIVE
// relocation with an addend fills in. Some linkers, lld among them, leave such
// pointers zero in the file. The 32-bit architectures keep addends in place.
func relocations(f *elffile.File) iter.Seq2[uint64, uint64] {
	const size = 24
	relative := f.CPU.Relocations.Relative
	return func(yield func(addr, value uint64) bool) {
		for _, s := range f.Sections {
			if s.Type != elf.SHT_RELA || s.Flags&elf.SHF_ALLOC == 0 { //nolint:misspell // ELF's own name
				continue
			}
			for data := s.Data(); len(data) >= size; data = data[size:] {
				le := binary.LittleEndian
				if le.Uint64(data[8:]) == relative && !yield(le.Uint64(data), le.Uint64(data[16:])) {
					return
				}
			}
		}
	}
}

// matches yields each offset in data at which pattern occurs.
func matches(data, pattern []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for at := 0; ; at++ {
			i := bytes.Index(data[at:], pattern)
			if at += i; i < 0 || !yield(uint64(at)) {
				return
			}
		}
	}
}
