// Package gotab reads the tables that the Go runtime keeps about its own code
// (the pclntab): functions, frame sizes, lines and inlined calls. Stripping
// leaves them in place.
//
// It reads what Go 1.18 and later write. Addresses are link-time addresses.
package gotab

import (
	"encoding/binary"
	"sort"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// A Table is the runtime's tables in one binary. It is safe for concurrent
// use. If it is nil, damaged or from too old a Go, it knows no address.
type Table struct {
	module func() *module // nil if there is none that can be read
}

// New returns the table of a Go binary, or nil for any other file. It looks
// only at section names: the first lookup finds the tables.
func New(f *elffile.File) *Table {
	if f.Section(".gopclntab") == nil && f.Section(".go.buildinfo") == nil {
		return nil
	}
	return &Table{module: sync.OnceValue(func() *module { return findModule(f) })}
}

// A Func is a function in the table.
type Func struct {
	Start, End uint64 // End is the next function's start, so padding is included
	Name       string // the linker's name, with type arguments in full since Go 1.21

	TopFrame bool // it is the root of its stack, as runtime.goexit is
	SPWrite  bool // it changes SP in ways that SPDelta does not describe
	Wrapper  bool // the runtime leaves it out of its own stacks and profiles

	module *module
	record record
}

// The bits of a function's flag byte.
const (
	flagTopFrame = 1 << iota
	flagSPWrite
)

// Find returns the function that covers addr.
func (t *Table) Find(addr uint64) (Func, bool) {
	if t == nil {
		return Func{}, false
	}
	m := t.module()
	if m == nil || addr < m.text {
		return Func{}, false
	}
	next := sort.Search(m.count+1, func(i int) bool { return m.entry(i) > addr-m.text })
	if next == 0 || next > m.count {
		return Func{}, false
	}
	r, ok := m.record(next - 1)
	if !ok {
		return Func{}, false
	}
	return Func{
		Start:    m.text + m.entry(next-1),
		End:      m.text + m.entry(next),
		Name:     text(m.names, r.name),
		TopFrame: r.flags&flagTopFrame != 0,
		SPWrite:  r.flags&flagSPWrite != 0,
		Wrapper:  m.isWrapper(r.id),
		module:   m,
		record:   r,
	}, true
}

// SPDelta returns how far SP at addr lies below SP at the function's entry.
// On x86 that leaves out the return address. It fails in padding, and in C
// code that Go's linker placed in the table.
func (f *Func) SPDelta(addr uint64) (int, bool) {
	if addr < f.Start || addr >= f.End {
		return 0, false
	}
	for d := f.module.decoder(f.record.spTable); d.next(); {
		if addr-f.Start < d.end {
			return int(d.value), d.value >= 0
		}
	}
	return 0, false
}

// fileOffset returns where the module's files have the path that a value of the function's file table stands for.
func (f *Func) fileOffset(file int32) uint32 {
	return element(f.module.unitFiles, uint64(f.record.unit)+uint64(file))
}

// maxText bounds the search for a string's end. Generic names reach some kilobytes.
const maxText = 64 << 10

// text returns the NUL-terminated string at an offset in a table.
func text(table []byte, offset uint32) string {
	c := cursor.At(table, uint64(offset))
	return string(cursor.Text(c.Bytes(uint64(min(c.Len(), maxText)))))
}

// element returns an element of an array of 32-bit numbers, or none.
func element(array []byte, i uint64) uint32 {
	if i >= uint64(len(array)/4) {
		return none
	}
	return binary.LittleEndian.Uint32(array[4*i:])
}

// none is the linker's mark for an absent offset. It lies outside every table.
const none = 1<<32 - 1
