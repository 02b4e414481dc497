// Package module finds and opens the code that a recording ran: programs,
// libraries, the vDSO, the kernel and JIT code.
//
// Nothing is looked for until a sample needs it. A file is checked by its build id and
// its inode when it is opened and, unless those prove it, by the samples after the walk.
package module

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
)

// Kind is what sort of code a Module is.
type Kind uint8

// The kinds of Module. Offsets into the first two are file offsets; into the others, addresses.
const (
	File Kind = iota
	VDSO
	JIT // a process's anonymous executable memory
	Kernel
	KernelModule
	KernelCode // made while recording, such as a BPF program; Path is its name
	Opaque     // nothing to open: a guest, the hypervisor, an unmapped address
)

// IsKernel reports whether the code runs in the recorded kernel.
func (k Kind) IsKernel() bool { return k == Kernel || k == KernelModule || k == KernelCode }

// A Module is one binary as the recording knows it, however many processes mapped it.
type Module struct {
	ID   uint32 // from 1, in the order of first mention
	Kind Kind
	Path string
	// Start and End bound kernel code. The kernel proper also has the address of the symbol Landmark.
	Start, End   uint64
	Landmark     string
	LandmarkAddr uint64
	Slide        uint64 // from the addresses of the kernel's Binary to the recorded ones

	libc, injected bool

	rec *Recording
	key key
	ids [][]byte // the recorded build id; several if the recording does not say which
	// idMapped says that the kernel read the id from the mapped file, where perf reads a header's by path when it ends.
	idMapped bool
	// Of the first mapping:
	pid            int32
	mappedAt       uint64
	inode          inode
	offset, length uint64
	compat         bool // a 32-bit vDSO under a 64-bit kernel

	once     sync.Once
	binary   *Binary
	standing standing    // of binary
	refused  atomic.Bool // the samples have shown that binary is not what ran
	jit      *jitFiles

	mu    sync.Mutex
	notes []Note
}

// Name returns the short name by which frames without a symbol go.
func (m *Module) Name() string {
	switch m.Kind {
	case Kernel:
		return "[kernel]"
	case File, KernelModule:
		return path.Base(m.Path)
	}
	return m.Path
}

// BuildID returns the recorded build id, or else that of the file in use, or nil.
func (m *Module) BuildID() []byte {
	if b := m.Binary(); b != nil && b.File.BuildID != nil {
		return b.File.BuildID
	}
	if len(m.ids) == 1 && (m.idMapped || !m.refused.Load()) {
		return m.ids[0]
	}
	return nil
}

// IsLibc reports whether the module is a shared C library, in which threads begin.
func (m *Module) IsLibc() bool { return m.libc }

// IsSystem reports whether the file lies where only a package manager puts them.
func (m *Module) IsSystem() bool { return isSystem(m.Path) }

func isSystem(path string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
	return slices.ContainsFunc([]string{"/usr/", "/lib", "/bin/", "/sbin/"}, starts) && !starts("/usr/local/")
}

// IsJIT reports whether the code was compiled at run time, also after "perf inject --jit".
func (m *Module) IsJIT() bool { return m.Kind == JIT || m.injected }

// recognise notes what a file's name says of it, which is asked for every new address.
func (m *Module) recognise() {
	starts := func(prefix string) bool { return strings.HasPrefix(m.Name(), prefix) }
	m.libc, m.injected = slices.ContainsFunc([]string{"libc.so", "libc-2.", "libpthread", "ld-musl"}, starts), starts("jitted-")
}

// Binary returns the module's ELF file, or nil if it has none or none was found.
func (m *Module) Binary() *Binary {
	if m.Kind == File || m.Kind == VDSO || m.Kind == Kernel {
		m.once.Do(func() { m.Guard(m.openBinary) })
	}
	if m.refused.Load() {
		return nil
	}
	return m.binary
}

// Warm reads what naming the module's frames will need, so that it overlaps with the walk.
func (m *Module) Warm() {
	m.Guard(func() {
		switch b := m.Binary(); {
		case b != nil && b.Go == nil:
			b.symbols()
			b.DWARF().Warm()
		case m.Kind == Kernel || m.Kind == KernelModule:
			m.rec.kallsyms()
		case m.Kind == JIT && m.jit.dump == nil:
			m.jit.perfMap()
		}
	})
}

// Guard runs f, which reads the module's files. If one shrinks under it, only the module suffers.
func (m *Module) Guard(f func()) {
	if err := work.Guard(f); err != nil {
		m.Note(Damaged, err.Error())
	}
}

// A Note is something that went wrong with a module.
type Note struct {
	Trouble Trouble
	Detail  string
}

// Trouble is the kind of a Note.
type Trouble uint8

// The kinds of Trouble.
const (
	Rejected   Trouble = iota // a file was found and not used
	Unverified                // a file is in use that may not be the recorded one
	Damaged                   // a file could be read, or checked, only in part
)

// Note records a problem, once.
func (m *Module) Note(trouble Trouble, detail string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if note := (Note{trouble, detail}); !slices.Contains(m.notes, note) {
		m.notes = append(m.notes, note)
	}
}

// Notes returns the module's problems so far.
func (m *Module) Notes() []Note {
	var shared []Note
	if b := m.Binary(); b != nil && b.module != m {
		shared = b.module.Notes()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Concat(m.notes, shared)
}

// Search says where to look for files.
type Search struct {
	SymFS      string
	DebugDirs  []string
	BuildIDDir string
	Kallsyms   string
	Vmlinux    string
	VDSOs      []string
	Debuginfod *debuginfod.Client // may be nil
	// Chosen is what an earlier reading of the same recordings found: see Set.Chosen.
	Chosen Choices
}

// A Set holds the modules of one or more recordings.
type Set struct {
	ctx        context.Context
	search     Search
	count      uint32
	byKey      map[key]*Module
	recordings int
	host       host
	chosen     Choices

	mu       sync.Mutex
	binaries map[[2]string]*Binary // by recorded path and path here
	closes   []func()
}

// key is what makes two mappings the same module.
type key struct {
	path, id string
	hostname string
	// A file that is not known by a mapped id is checked for each recording and inode, and
	// apart for the mappings that are older than its contents.
	recording int
	inode     inode
	stale     bool
}

// NewSet returns an empty set. The context ends its downloads.
func NewSet(ctx context.Context, search Search) *Set {
	return &Set{ctx: ctx, search: search, byKey: map[key]*Module{}, binaries: map[[2]string]*Binary{}, chosen: Choices{}}
}

// add numbers a module. Modules are added by one goroutine at a time.
func (s *Set) add(m *Module) *Module {
	s.count++
	m.ID = s.count
	return m
}

// shared returns the module with a key, making it if need be.
func (s *Set) shared(k key, create func() *Module) *Module {
	m := s.byKey[k]
	if m == nil {
		m = s.add(create())
		m.key = k
		s.byKey[k] = m
	}
	return m
}

// Opaque returns the module that stands for code of which only a name is known.
func (s *Set) Opaque(name string) *Module {
	return s.shared(key{id: name}, func() *Module { return &Module{Kind: Opaque, Path: name} })
}

func (s *Set) onClose(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closes = append(s.closes, f)
}

// Close unmaps all files. Nothing read from them may be used afterwards.
func (s *Set) Close() {
	for _, f := range s.closes {
		f()
	}
	s.closes = nil
}
