package module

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
	case m.kind == jitCode:
		return LacksJITNames
	case m.kind == vdso && m.Binary() == nil:
		return LacksVDSO
	case m.kind == mappedFile && (m.Binary() == nil || m.Binary().File.IsDebugOnly()):
		return LacksFile
	case m.kind == mappedFile && m.Binary().DebugFile() == nil:
		return LacksDebugFile
	}
	return LacksNothing
}

// RefusedVmlinux reports whether the module is a kernel for which the user's vmlinux is not in use.
func (m *Module) RefusedVmlinux() bool {
	return m.kind == kernelProper && m.kernel.WantsVmlinux() && m.Binary() == nil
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
	case m.kind == kernelMade:
		s.Found, s.Symbols = "the recording", []string{"perf's records"}
	case m.IsKernel() && m.kernel.Kallsyms() != nil:
		s.Found, s.Symbols = m.kernel.Kallsyms().Path, []string{"kallsyms"}
	case m.kind == jitCode && anyNamed:
		s.Found, s.Symbols = "the runtime's files", []string{"JIT"}
	}
	return s
}
