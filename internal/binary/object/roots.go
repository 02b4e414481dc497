package object

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// IsLibc reports whether a base name is that of a shared C library, in which threads begin.
func IsLibc(name string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.ContainsFunc([]string{"libc.so", "libc-2.", "libpthread", "ld-musl"}, starts)
}

// findEntry returns where a program or the loader starts, or 0 for a library, whose header may name any address.
func (b *Binary) findEntry() uint64 {
	f, name := b.File, b.source.MappedName()
	_, dynamic := f.Prog(elf.PT_INTERP)
	staticPIE := f.Dynamic(elf.DT_FLAGS_1)&uint64(elf.DF_1_PIE) != 0
	isProgram := dynamic || staticPIE || f.Type == elf.ET_EXEC
	if name == "" || !isProgram && !strings.HasPrefix(name, "ld-") {
		return 0
	}
	return f.Entry &^ b.Arch.ABI().ModeBit
}

// findRoots finds the functions beyond which a stack holds nothing of interest.
// It scans the table once, which is much cheaper than indexing it.
func (b *Binary) findRoots() (roots []elffile.Symbol) {
	if b.Entry == 0 && !IsLibc(b.source.MappedName()) {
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
