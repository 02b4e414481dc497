package module

import "github.com/perfunwind/perfunwind/frame"

// IsFile reports whether the module is a file that a process mapped.
func (m *Module) IsFile() bool { return m.Kind == File }

// HasTables reports whether the module is unwound by the tables of an ELF file, if that is found.
func (m *Module) HasTables() bool { return m.Kind == File || m.Kind == VDSO }

// IsKernel reports whether the code runs in the recorded kernel.
func (m *Module) IsKernel() bool { return m.Kind.IsKernel() }

// IsOpaque reports whether only a name is known of the code.
func (m *Module) IsOpaque() bool { return m.Kind == Opaque }

// IsSigpage reports whether the module is the page through which 32-bit ARM returns from signals.
func (m *Module) IsSigpage() bool { return m.Kind == Opaque && m.Path == "[sigpage]" }

// CodeAt returns the binary by which an offset is unwound and the address in it, or else why a walk ends there.
func (m *Module) CodeAt(offset uint64) (b *Binary, addr uint64, end frame.End) {
	if !m.HasTables() {
		return nil, 0, frame.NoUnwindInfo
	}
	b = m.Binary()
	if b == nil {
		return nil, 0, frame.NoBinary
	}
	addr, ok := b.File.Address(offset)
	if !ok || b.Arch == frame.UnknownArch {
		return nil, 0, frame.NoUnwindInfo
	}
	return b, addr, frame.Continue
}

// A Lack is what a user could supply, so that more of a module's frames have names.
type Lack uint8

// The kinds of Lack.
const (
	LacksNothing Lack = iota
	LacksFile
	LacksVDSO
	LacksDebugFile
	LacksKernelSymbols
	LacksJITNames
)

// Lacks says what would name the module's nameless frames. It may search for a debug file.
func (m *Module) Lacks() Lack {
	switch {
	case m.IsKernel():
		return LacksKernelSymbols
	case m.Kind == JIT:
		return LacksJITNames
	case m.Kind == VDSO && m.Binary() == nil:
		return LacksVDSO
	case m.Kind == File && m.Binary() == nil:
		return LacksFile
	case m.Kind == File && m.Binary().DebugFile() == nil:
		return LacksDebugFile
	}
	return LacksNothing
}

// RefusedVmlinux reports whether the module is a kernel for which the user's vmlinux is not in use.
func (m *Module) RefusedVmlinux() bool {
	return m.Kind == Kernel && m.rec.set.search.Vmlinux != "" && m.Binary() == nil
}

// Sources is what a module is unwound and named by, in words for a user.
type Sources struct {
	Found, DebugFile string
	Tables, Symbols  []string
}

// Sources lists the module's sources. anyNamed says whether some sample has names for all its frames in it.
func (m *Module) Sources(anyNamed bool) Sources {
	s := Sources{Tables: []string{}, Symbols: []string{}}
	has := func(list *[]string, what string, there bool) {
		if there {
			*list = append(*list, what)
		}
	}
	switch file := m.Binary(); {
	case file != nil:
		s.Found = file.File.Path
		if debug := file.DebugFile(); debug != nil {
			s.DebugFile = debug.Path
		}
		has(&s.Tables, ".eh_frame", file.EHFrame != nil)
		has(&s.Tables, ".debug_frame", file.DebugFrame() != nil)
		has(&s.Tables, ".ARM.exidx", file.EHABI != nil)
		has(&s.Tables, "Go", file.Go != nil)
		has(&s.Symbols, file.SymbolTable(), file.SymbolTable() != "")
		has(&s.Symbols, "DWARF", file.DWARF() != nil)
		has(&s.Symbols, "Go", file.Go != nil)
	case m.Kind == KernelCode:
		s.Found, s.Symbols = "the recording", []string{"perf's records"}
	case m.Kind.IsKernel():
		s.Found = m.Kallsyms()
		has(&s.Symbols, "kallsyms", s.Found != "")
	case m.Kind == JIT && anyNamed:
		s.Found, s.Symbols = "the runtime's files", []string{"JIT"}
	}
	return s
}
