// Package dwarfunwind unwinds a stack copy with DWARF call frame information.
//
// An [Unwinder] goes from registers, a stack copy and a process's mappings to a
// whole stack in one call. The rest of the package is its parts.
//
// A [Table] finds the [FDE] of an address in .eh_frame or .debug_frame, and the
// FDE gives that address's [Row]: where the caller's registers are. A Row can
// take a step itself, whatever its rules. Nearly every Row also reduces to a
// [Rule], which is small, fast, and what a [Cache] keeps for each address.
//
// Addresses given to a Table are link-time addresses. For any frame but the
// innermost, or one that a signal interrupted, look up the return address minus
// one: the call may be its function's last instruction.
package dwarfunwind

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"sync"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// A Section is some bytes of a binary and their address.
type Section struct {
	Data []byte
	Addr uint64
}

// EHFrame is a binary's .eh_frame and what its pointers can refer to.
// Only Frames is required, and compilers for Linux use none of the last three.
type EHFrame struct {
	Frames Section
	Header Section // .eh_frame_hdr; without it the first lookup reads all of Frames

	TextBase, DataBase uint64                   // the addresses of .text and .got
	Memory             func(addr uint64) []byte // the loaded bytes from addr on
}

// A Table is one section of call frame information. It is safe for concurrent use.
type Table struct {
	binary EHFrame
	abi    *frame.ABI
	debug  bool // .debug_frame, whose entries differ a little

	sorted []byte // the header's pairs of 32-bit offsets: function, FDE
	once   sync.Once
	index  []indexEntry // in place of sorted
}

type indexEntry struct{ start, offset uint64 }

// NewEHFrame returns the table in an .eh_frame section. It reads nothing but the header.
func NewEHFrame(arch frame.Arch, sections EHFrame) *Table {
	t := &Table{binary: sections, abi: arch.ABI()}
	c := cursor.New(t.binary.Header.Data)
	version, framesEncoding, countEncoding, pairEncoding := c.U8(), c.U8(), c.U8(), c.U8()
	if version != 1 {
		return t
	}
	frames := t.pointer(&c, framesEncoding, t.binary.Header.Addr, t.abi.WordSize)
	if t.binary.Frames.Data == nil && t.binary.Memory != nil {
		t.binary.Frames = Section{Data: t.binary.Memory(frames), Addr: frames} // the binary has no section headers
	}
	if countEncoding != pointerOmit && pairEncoding == pointerDataRel|pointerSData4 {
		t.sorted = c.Array(t.pointer(&c, countEncoding, t.binary.Header.Addr, t.abi.WordSize), 8)
	}
	return t
}

// NewDebugFrame returns the table in a .debug_frame section. The first lookup indexes it.
func NewDebugFrame(arch frame.Arch, data []byte) *Table {
	return &Table{binary: EHFrame{Frames: Section{Data: data}}, abi: arch.ABI(), debug: true}
}

// Find returns the entry that covers addr. A damaged entry covers nothing.
func (t *Table) Find(addr uint64) (FDE, bool) {
	var f FDE
	offset, ok := t.search(addr)
	ok = ok && t.readFDE(offset, &f) && addr-f.Start < f.End-f.Start
	return f, ok
}

// search returns the offset of the last FDE that starts at or before addr.
func (t *Table) search(addr uint64) (uint64, bool) {
	if len(t.sorted) == 0 {
		t.once.Do(t.buildIndex)
		i := sort.Search(len(t.index), func(i int) bool { return t.index[i].start > addr })
		if i == 0 {
			return 0, false
		}
		return t.index[i-1].offset, true
	}
	word := func(i int) int64 { return int64(int32(binary.LittleEndian.Uint32(t.sorted[4*i:]))) }
	want := int64(addr - t.binary.Header.Addr)
	i := sort.Search(len(t.sorted)/8, func(i int) bool { return word(2*i) > want })
	if i == 0 {
		return 0, false
	}
	return t.binary.Header.Addr + uint64(word(2*i-1)) - t.binary.Frames.Addr, true
}

func (t *Table) buildIndex() {
	var f FDE
	for offset := uint64(0); offset < uint64(len(t.binary.Frames.Data)); {
		e := t.readEntry(offset)
		if e.end == 0 {
			break
		}
		// A linker leaves the entry of a function that it discarded at 0, or at all ones.
		if !e.isCIE && t.readFDE(offset, &f) && f.Start != 0 && f.End > f.Start {
			t.index = append(t.index, indexEntry{f.Start, offset})
		}
		offset = e.end
	}
	slices.SortStableFunc(t.index, func(a, b indexEntry) int { return cmp.Compare(a.start, b.start) })
}
