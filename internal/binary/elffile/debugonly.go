package elffile

import (
	"debug/elf"
	"slices"
)

// IsDebugOnly reports whether the file is a separate debug file, which describes code and has none.
func (f *File) IsDebugOnly() bool { return f.debugOnly }

func hasDroppedCode(sections []*Section) bool {
	has := func(kind elf.SectionType) bool {
		return slices.ContainsFunc(sections, func(s *Section) bool { return s.Type == kind && s.Flags&elf.SHF_EXECINSTR != 0 })
	}
	return has(elf.SHT_NOBITS) && !has(elf.SHT_PROGBITS)
}

// StandIn makes a debug file turn its binary's offsets into addresses, given a loader's mapping of the binary's code.
// objcopy keeps only the addresses and sizes of segments, so it fails unless just one has the mapping's length.
// It must be called before the file is shared.
func (f *File) StandIn(offset, length uint64) bool {
	found, ok := f.mappedSegment(offset, length)
	if ok {
		found.Filesz = found.Memsz
		f.Progs = []elf.ProgHeader{found}
	}
	return ok
}

// mappedSegment returns the segment of code that a mapping is of, with the offset that it has in the binary.
func (f *File) mappedSegment(offset, length uint64) (elf.ProgHeader, bool) {
	loads := slices.DeleteFunc(slices.Clone(f.Progs), func(p elf.ProgHeader) bool { return p.Type != elf.PT_LOAD })
	var fits []elf.ProgHeader
	for i, p := range loads {
		last := loads[len(loads)-1]
		for _, page := range PageSizes {
			start := p.Vaddr &^ (page - 1)
			endsAt := func(end uint64) bool { return (end+page-1)&^(page-1)-start == length }
			// A loader maps the whole span with the rights of the first segment.
			isMapped := endsAt(p.Vaddr+p.Memsz) || i == 0 && offset == 0 && endsAt(last.Vaddr+last.Memsz)
			if p.Flags&elf.PF_X != 0 && offset%page == 0 && isMapped {
				p.Off = offset + p.Vaddr - start
				fits = append(fits, p)
			}
		}
	}
	if fits = slices.Compact(fits); len(fits) != 1 {
		return elf.ProgHeader{}, false
	}
	return fits[0], true
}

// PageSizes are those to which loaders round mappings.
var PageSizes = []uint64{4 << 10, 16 << 10, 64 << 10}
