package module

import (
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/find"
)

// A NameList looks an offset up in what the kernel or a runtime wrote of its code. name is "" if it is not listed.
// It is safe for concurrent use.
type NameList func(offset uint64) (name, file string, line int)

// NameList returns what names the module's code where it has no Binary, or nil. The recording must have been read.
func (m *Module) NameList() NameList {
	switch m.kind {
	case jitCode:
		return m.JITName
	case kernelMade:
		return func(uint64) (string, string, int) { return m.Path, "", 0 }
	case kernelProper, kernelModule:
		if symbols := m.kernel.Kallsyms(); symbols != nil {
			return m.kernelNames(symbols)
		}
	}
	return nil
}

// IsNamedByRecording reports whether the module's names are in no file, so that nothing can add them later.
func (m *Module) IsNamedByRecording() bool { return m.kind == opaque || m.kind == kernelMade }

func (m *Module) kernelNames(symbols *find.Kallsyms) NameList {
	owner, slide := "", symbols.Slide
	if m.kind == kernelModule {
		owner, _, _ = strings.Cut(strings.Trim(m.Name(), "[]"), ".ko")
		slide = moduleSlide(symbols, owner, m.kernel.Start)
	}
	return func(addr uint64) (string, string, int) {
		name, _ := symbols.Find(owner, addr-slide)
		return name, "", 0
	}
}

// moduleSlide returns a kernel module's own slide. Its code starts with its first function.
func moduleSlide(symbols *find.Kallsyms, name string, recorded uint64) uint64 {
	listed, _ := symbols.ModuleStart(name)
	if symbols.Slide == 0 && listed >= recorded && listed-recorded < page {
		return 0
	}
	return recorded&^(page-1) - listed&^(page-1)
}
