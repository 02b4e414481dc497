// Package module stands for the code that a recording ran: programs, libraries, the vDSO, the kernel and JIT code.
// A Module answers the same questions whichever of these it is, from the files that package find gives it.
//
// Nothing is looked for until a sample needs it.
package module

import (
	"cmp"
	"path"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// A kind is what sort of code a Module is.
type kind uint8

// Offsets into the first two are file offsets; into the others, addresses.
const (
	mappedFile kind = iota
	vdso
	jitCode // a process's anonymous executable memory
	kernelProper
	kernelModule
	kernelMade // made while recording, such as a BPF program; Path is its name
	opaque     // nothing to open: a guest, the hypervisor, an unmapped address
)

// A Module is one binary as the recording knows it, however many processes mapped it.
type Module struct {
	ID   uint32 // from 1, in the order of first mention
	Path string

	kind           kind
	libc, injected bool // asked for every new address
	notes          *find.Notes

	// It has one of these, unless it is opaque.
	file   *find.File
	vdso   *find.VDSO
	kernel *find.Kernel
	jit    *generated

	original *Module // the file that this is a copy of, in anonymous memory

	once    sync.Once
	binary  *object.Binary
	slide   uint64      // from the addresses of a kernel's binary to the recorded ones
	refused atomic.Bool // the samples have shown that binary is not what ran
}

// Name returns the short name by which frames without a symbol go.
func (m *Module) Name() string {
	switch m.kind {
	case kernelProper:
		return "[kernel]"
	case mappedFile, kernelModule:
		return path.Base(m.Path)
	}
	return m.Path
}

// IsFile reports whether the module is a file that a process mapped.
func (m *Module) IsFile() bool { return m.kind == mappedFile }

// Original returns the module from which this one's code was moved, or else itself.
func (m *Module) Original() *Module { return cmp.Or(m.original, m) }

// HasTables reports whether the module is unwound by the tables of an ELF file, if that is found.
func (m *Module) HasTables() bool { return m.kind == mappedFile || m.kind == vdso }

// IsKernel reports whether the code runs in the recorded kernel.
func (m *Module) IsKernel() bool { return m.kernel != nil }

// IsJIT reports whether the code was compiled at run time, also after "perf inject --jit".
func (m *Module) IsJIT() bool { return m.kind == jitCode || m.injected }

// IsOpaque reports whether only a name is known of the code.
func (m *Module) IsOpaque() bool { return m.kind == opaque }

// IsSigpage reports whether the module is the page through which 32-bit ARM returns from signals.
func (m *Module) IsSigpage() bool { return m.kind == opaque && m.Path == "[sigpage]" }

// IsLibc reports whether the module is a shared C library, in which threads begin.
func (m *Module) IsLibc() bool { return m.libc }

// IsSystem reports whether the file lies where only a package manager puts them.
func (m *Module) IsSystem() bool { return find.IsSystem(m.Path) }

// Binary returns the module's ELF file, or nil if it has none or none was found.
func (m *Module) Binary() *object.Binary {
	m.once.Do(func() { m.Guard(m.open) })
	if m.refused.Load() {
		return nil
	}
	return m.binary
}

func (m *Module) open() {
	switch m.kind {
	case mappedFile:
		m.binary = m.file.Open()
	case vdso:
		m.binary = m.vdso.Open(m.notes)
	case kernelProper:
		m.binary, m.slide = m.kernel.OpenVmlinux()
	}
}

// CodeAt returns the binary by which an offset is unwound and the address in it, or else why a walk ends there.
func (m *Module) CodeAt(offset uint64) (b *object.Binary, addr uint64, end frame.End) {
	if !m.HasTables() {
		return nil, 0, frame.NoUnwindInfo
	}
	b = m.Binary()
	if b == nil || b.File.IsDebugOnly() {
		return nil, 0, frame.NoBinary
	}
	addr, ok := b.File.Address(offset)
	if !ok || b.Arch == frame.UnknownArch {
		return nil, 0, frame.NoUnwindInfo
	}
	return b, addr, frame.Continue
}

// BuildID returns that of the file in use, or else the recorded one, or nil.
func (m *Module) BuildID() []byte {
	switch b := m.Binary(); {
	case b != nil && b.File.BuildID != nil:
		return b.File.BuildID
	case m.file != nil:
		return m.file.RecordedID()
	case m.vdso != nil:
		return m.vdso.RecordedID()
	case m.kernel != nil:
		return m.kernel.RecordedID()
	}
	return nil
}

// Warm reads what naming the module's frames will need, so that it overlaps with the walk.
func (m *Module) Warm() {
	m.Guard(func() {
		switch b := m.Binary(); {
		case b != nil:
			b.Warm()
		case m.kind == kernelProper || m.kind == kernelModule:
			m.kernel.Kallsyms()
		case m.kind == jitCode && !m.jit.hasDump:
			m.jit.files.Map()
		}
	})
}

// Guard runs f, which reads the module's files. If one shrinks under it, only the module suffers.
func (m *Module) Guard(f func()) { m.notes.Guard(f) }

// Note records a problem, once.
func (m *Module) Note(trouble find.Trouble, detail string) { m.notes.Add(trouble, detail) }

// Notes returns the module's problems so far.
func (m *Module) Notes() []find.Note {
	if m.Binary() != nil && m.file != nil {
		return append(m.notes.All(), m.file.BinaryNotes()...)
	}
	return m.notes.All()
}
