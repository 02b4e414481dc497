package module

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Recording turns one recording's mappings into modules.
type Recording struct {
	set    *Set
	files  *find.Recording
	reader *perfdata.Reader
	arch   frame.Arch
}

// Recording returns the view of a recording.
func (s *Set) Recording(reader *perfdata.Reader, origin find.Origin) *Recording {
	return &Recording{set: s, files: s.finder.Recording(reader, origin), reader: reader, arch: reader.Arch()}
}

// Len returns the number of binaries in the set. Generated code does not count.
func (r *Recording) Len() int { return len(r.set.byKey) }

// anonymous has the starts of the names of mappings that have no file, or one that is only memory.
var anonymous = []string{
	"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", find.MemfdPrefix, "[stack", "[heap]", "[anon", "//toolong", "//enomem",
}

// IsAnonymous reports whether a mapping is of plain memory, as far as its name shows.
func IsAnonymous(mapping *perfdata.Mmap) bool {
	name := mapping.Path
	starts := func(prefix string) bool { return len(name) >= len(prefix) && string(name[:len(prefix)]) == prefix }
	return len(name) == 0 || slices.ContainsFunc(anonymous, starts) || bytes.Contains(name, []byte("/libhugetlbfs.tmp."))
}

// savedVDSO starts the name that "perf inject" can give the vDSO, after a temporary file of its own.
const savedVDSO = "/tmp/perf-vdso.so-"

// User returns the module of an executable mapping in a process, or nil if it is anonymous memory.
// bias, added to an address in the mapping, gives its offset in the module.
func (r *Recording) User(mapping *perfdata.Mmap) (m *Module, bias uint64) {
	if IsAnonymous(mapping) {
		return nil, 0
	}
	switch name := find.MappedPath(mapping); {
	case name == find.VDSOName || strings.HasPrefix(name, savedVDSO):
		return r.vdso(mapping), -mapping.Start
	case strings.HasPrefix(name, "["):
		return r.set.Opaque(name), -mapping.Start
	}
	return r.file(mapping)
}

// Memfd is User for anonymous memory that may be a binary in a memfd. private says that it is mapped MAP_PRIVATE.
func (r *Recording) Memfd(mapping *perfdata.Mmap, private bool) (m *Module, bias uint64) {
	if !bytes.HasPrefix(mapping.Path, []byte(find.MemfdPrefix)) || !r.files.IsLoadedMemfd(mapping, private) {
		return nil, 0
	}
	return r.file(mapping)
}

func (r *Recording) file(mapping *perfdata.Mmap) (m *Module, bias uint64) {
	file := r.files.Mapped(mapping, find.MappedPath(mapping))
	m, isNew := r.set.shared(key{kind: mappedFile, file: file}, file.Path())
	if isNew {
		m.file = r.files.File(file, mapping, m.notes)
		m.libc = object.IsLibc(m.Name())
		m.injected = find.IsInjected(m.Path)
	}
	return m, mapping.Offset - file.Base() - mapping.Start
}

// Moved returns the module for a file's code that has been copied to anonymous memory. It is checked apart from the file's own.
// stillLoaded says that the file cannot have been unloaded, and its addresses put to another use.
func (r *Recording) Moved(from *Module, stillLoaded bool) *Module {
	from = from.Original()
	file := from.file.MovedKey(stillLoaded)
	m, isNew := r.set.shared(key{kind: mappedFile, file: file}, from.Path)
	if isNew {
		m.file = from.file.Moved(file, m.notes)
		m.libc = from.libc
		m.original = from
	}
	return m
}

func (r *Recording) vdso(mapping *perfdata.Mmap) *Module {
	search := r.files.VDSO(mapping)
	m, isNew := r.set.shared(key{kind: vdso, name: search.Key()}, find.VDSOName)
	if isNew {
		m.vdso = search
	}
	return m
}

// Kernel returns the module of a mapping in the kernel, and whether it is the kernel proper.
func (r *Recording) Kernel(mapping *perfdata.Mmap) (m *Module, proper bool) {
	kind, name := kernelModule, string(mapping.Path)
	landmark, proper := strings.CutPrefix(name, perfdata.KernelName)
	if proper {
		kind, name = kernelProper, perfdata.KernelName
	}
	notes := new(find.Notes)
	search := r.files.Kernel(mapping, name, notes)
	if proper {
		search.Landmark = landmark
		search.LandmarkAddr = mapping.Offset
	}
	if proper && landmark == "" && mapping.Offset == 0 { // "perf inject -B" drops both, but starts the mapping there
		search.Landmark = "_text"
		search.LandmarkAddr = mapping.Start
	}
	m, isNew := r.set.shared(key{kind: kind, name: string(mapping.Path) + search.Key()}, name)
	if isNew {
		m.kernel = search
		m.notes = notes
	}
	if proper {
		r.files.SetKernel(m.kernel)
	}
	return m, proper
}

// KernelCode returns the module of a BPF program or other code that the kernel made.
// All loads of one program share it, wherever they lie.
func (r *Recording) KernelCode(k *perfdata.Ksymbol) *Module {
	m, isNew := r.set.shared(key{kind: kernelMade, name: k.Name}, k.Name)
	if isNew {
		m.kernel = &find.Kernel{Start: k.Start, End: k.Start + k.Length}
	}
	return m
}

const jitPath = "[jit]"

// JIT returns a new module for a process's anonymous code. dump is the mapping of its
// jitdump file, and inherited what it has from its parent. Either may be nil.
func (r *Recording) JIT(p *find.Process, dump *perfdata.Mmap, inherited *Inheritance) *Module {
	m := r.set.add(jitCode, jitPath)
	m.jit = newGenerated(r, p, dump, inherited, m.notes)
	return m
}

// MayHaveMap reports whether a process has a map, or can still write one.
func (r *Recording) MayHaveMap(pid int32) bool { return r.files.MayHaveMap(pid) }

// IsJITDump reports whether a mapping is the one by which a JIT announces its jitdump file.
func IsJITDump(m *perfdata.Mmap) bool {
	return bytes.HasSuffix(m.Path, []byte(".dump")) && strings.HasPrefix(path.Base(string(m.Path)), "jit-")
}
