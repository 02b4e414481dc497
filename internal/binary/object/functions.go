package object

import (
	"bytes"
	"debug/elf"
	"iter"
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// A Function is a range of code that a symbol, a PLT stub or an unwind table describes.
type Function struct {
	Start, End uint64
	Name       []byte // points into the file; nil if only the range is known
	Sized      bool   // End is not just where the next symbol starts
	Label      bool   // its symbol is not declared to be a function
	Stub       bool
}

// partMarks are in the names that GCC, clang and BOLT give to the pieces of a function.
var partMarks = []string{".cold", ".warm", ".__part."}

// IsPart reports whether the range is a piece split off a function, which is not entered by a call.
func (f *Function) IsPart() bool {
	return slices.ContainsFunc(partMarks, func(mark string) bool { return bytes.Contains(f.Name, []byte(mark)) })
}

// symtabFile returns the file that has the full symbol table, or nil.
func (b *Binary) symtabFile() *elffile.File {
	if debug := b.DebugFile(); debug.Section(".symtab") != nil {
		return debug
	}
	if b.File.Section(".symtab") != nil {
		return b.File
	}
	return nil
}

// HasSymtab reports whether the binary or its debug file names its local functions.
func (b *Binary) HasSymtab() bool { return b.symtabFile() != nil }

// Warm reads the symbols and debug information that naming will need. Go's tables need none.
func (b *Binary) Warm() {
	if b.Go == nil {
		b.DWARF().Warm() // first, since no second core can help to inflate a section
		b.symbols()
	}
}

// loadSymbols returns the tables to consult, in order.
func (b *Binary) loadSymbols() []*elffile.Symbols {
	if full := b.symtabFile().Symbols(".symtab"); full != nil {
		return []*elffile.Symbols{full}
	}
	return []*elffile.Symbols{b.File.Symbols(".dynsym"), b.miniDebugInfo().Symbols(".symtab")}
}

// SymbolTable says which symbol table names the binary's functions, or "".
func (b *Binary) SymbolTable() string {
	switch tables := b.symbols(); {
	case len(tables) == 1:
		return ".symtab"
	case tables[1] != nil:
		return ".gnu_debugdata"
	case tables[0] != nil:
		return ".dynsym"
	}
	return ""
}

// Function returns the function at addr. It never stretches a neighbour's name over it.
func (b *Binary) Function(addr uint64) (Function, bool) {
	if b.InPLT(addr) {
		if stub, ok := b.Stub(addr); ok {
			name, _ := b.Import(stub.Slot)
			return Function{Start: stub.Start, End: stub.End, Name: name, Sized: true, Stub: true}, true
		}
	}
	tables := b.symbols()
	for _, table := range tables {
		s, sized, ok := table.Find(addr)
		if ok && !sized {
			// Only a full table shows where the next function starts, and a label can end before that.
			fde, _, covered := b.FDE(addr)
			ok = covered && fde.Start <= s.Start || !covered && len(tables) == 1
		}
		if ok {
			return Function{Start: s.Start, End: s.End, Name: s.Name(), Sized: sized, Label: s.Type == elf.STT_NOTYPE}, true
		}
	}
	if f, ok := b.Go.Find(addr); ok {
		return Function{Start: f.Start, End: f.End, Sized: true}, true
	}
	if fde, _, ok := b.FDE(addr); ok {
		return Function{Start: fde.Start, End: fde.End, Sized: true}, true
	}
	return Function{}, false
}

// WithMode adds the Thumb bit to the address of a sampled instruction, whose mode perf does not record.
func (b *Binary) WithMode(addr uint64) uint64 {
	if b.Arch.ABI().ModeBit == 0 {
		return addr
	}
	if addr&3 != 0 {
		return addr | 1
	}
	if _, isGo := b.Go.Find(addr); isGo {
		return addr
	}
	for _, table := range b.symbols() {
		if thumb, ok := table.Thumb(addr); ok && !b.InPLT(addr) {
			if thumb {
				return addr | 1
			}
			return addr
		}
	}
	return b.Code.GuessMode(addr)
}

// Symbols yields the functions of the fullest symbol table, in no order.
func (b *Binary) Symbols() iter.Seq[elffile.Symbol] {
	if f := b.symtabFile(); f != nil {
		return f.CodeSymbols(".symtab")
	}
	return b.File.CodeSymbols(".dynsym")
}
