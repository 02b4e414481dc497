// Package ehabi decodes the exception tables of 32-bit ARM, .ARM.exidx and
// .ARM.extab, into the rows that DWARF unwinding uses.
//
// An entry describes only a function's body: its row is wrong in the prologue
// and the epilogue. Addresses are link-time addresses without the Thumb bit.
package ehabi

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

const (
	entrySize  = 8 // a function's address, and its opcodes or their address
	cantUnwind = 1
	compact    = 1 << 31 // the word holds a model number and opcodes, not an address
)

// A Table is a binary's exception index. It is safe for concurrent use.
type Table struct {
	index  dwarfunwind.Section
	memory func(addr uint64) []byte
}

// An Entry says how to unwind a range of code. The range can hold several
// functions, as linkers merge neighbours that unwind alike.
type Entry struct {
	Start, End uint64

	opcodes []byte
}

// New returns the table in an .ARM.exidx section, and reads nothing yet.
// memory returns the loaded bytes from an address to the end of its segment.
func New(index dwarfunwind.Section, memory func(addr uint64) []byte) *Table {
	return &Table{index: index, memory: memory}
}

// Find returns the entry that covers addr. An entry that is unreadable, or
// says that its code cannot or must not be unwound, covers nothing.
func (t *Table) Find(addr uint64) (Entry, bool) {
	count := len(t.index.Data) / entrySize
	next := sort.Search(count, func(i int) bool { return t.start(i) > addr })
	if next == 0 {
		return Entry{}, false
	}
	e := Entry{Start: t.start(next - 1)}
	if next < count {
		e.End = t.start(next)
	} else {
		e.End = e.Start + uint64(len(t.memory(e.Start)))
	}
	e.opcodes = t.opcodes((next-1)*entrySize + 4)
	var row dwarfunwind.Row
	if addr >= e.End || e.opcodes == nil || errors.Is(e.Row(&row), errRefused) {
		return Entry{}, false
	}
	return e, true
}

func (t *Table) start(entry int) uint64 { return t.target(entry*entrySize) &^ 1 }

// target returns the address that the word at an offset in the index refers
// to. The word is a prel31: a signed 31-bit distance from itself.
func (t *Table) target(at int) uint64 {
	distance := int32(binary.LittleEndian.Uint32(t.index.Data[at:])<<1) >> 1
	return uint64(uint32(t.index.Addr) + uint32(at) + uint32(distance))
}

// opcodes follows the second word of an index entry, and returns its opcodes
// in the order in which they run, or nil.
func (t *Table) opcodes(at int) []byte {
	c := cursor.New(t.index.Data[at : at+4])
	word := c.U32()
	if word == cantUnwind {
		return nil
	}
	if word&compact == 0 {
		c = cursor.New(t.memory(t.target(at)))
		word = c.U32()
	}

	var header int // bytes of word that are not opcodes
	var more uint8 // further words
	switch model := word >> 24; {
	case word&compact == 0:
		// The address of a personality routine. The ABI leaves what follows to
		// the routine, but all of GCC's, LLVM's and Rust's use this layout.
		word = c.U32()
		header, more = 1, uint8(word>>24)
	case model == 0x80:
		header = 1
	case model == 0x81 || model == 0x82:
		header, more = 2, uint8(word>>16)
	default:
		return nil
	}
	opcodes := binary.BigEndian.AppendUint32(nil, word)
	for range more {
		opcodes = binary.BigEndian.AppendUint32(opcodes, c.U32())
	}
	if !c.OK() {
		return nil
	}
	return opcodes[header:]
}
