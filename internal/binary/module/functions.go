package module

import (
	"bytes"
	"cmp"
	"debug/elf"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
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
	if b.Arch != frame.ARM {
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

// Symbols yields the functions of the fullest symbol table, in no order.
func (b *Binary) Symbols() iter.Seq[elffile.Symbol] {
	if f := b.symtabFile(); f != nil {
		return f.CodeSymbols(".symtab")
	}
	return b.File.CodeSymbols(".dynsym")
}

// findEntry returns where a program or the loader starts, or 0 for a library, whose header may name any address.
func (b *Binary) findEntry() uint64 {
	f := b.File
	_, dynamic := f.Prog(elf.PT_INTERP)
	staticPIE := f.Dynamic(elf.DT_FLAGS_1)&uint64(elf.DF_1_PIE) != 0
	if b.module.Kind != File || !dynamic && !staticPIE && f.Type != elf.ET_EXEC && !strings.HasPrefix(b.module.Name(), "ld-") {
		return 0
	}
	if b.Arch == frame.ARM {
		return f.Entry &^ 1
	}
	return f.Entry
}

// findRoots finds the functions beyond which a stack holds nothing of interest.
// It scans the table once, which is much cheaper than indexing it.
func (b *Binary) findRoots() (roots []elffile.Symbol) {
	if b.Entry == 0 && !b.module.IsLibc() {
		return nil
	}
	for s := range b.Symbols() {
		if s.HasName("main", "start_thread", "__libc_start_main", "__libc_start_call_main", "libc_start_main_stage2") {
			roots = append(roots, s)
		}
	}
	return roots
}

// IsRoot reports whether a symbol shows addr to be in main or in a thread's entry in libc.
func (b *Binary) IsRoot(addr uint64) bool {
	return slices.ContainsFunc(b.roots(), func(s elffile.Symbol) bool { return addr >= s.Start && addr < s.End })
}

// IsMain reports whether a symbol shows addr to be in a program's main.
func (b *Binary) IsMain(addr uint64) bool {
	return slices.ContainsFunc(b.roots(), func(s elffile.Symbol) bool { return addr >= s.Start && addr < s.End && s.HasName("main") })
}
