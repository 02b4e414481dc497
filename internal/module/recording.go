package module

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Recording turns one recording's mappings into modules.
type Recording struct {
	set     *Set
	reader  *perfdata.Reader
	arch    frame.Arch
	clock   perfdata.Clock
	dir     string    // where the recording lies, or ""
	written time.Time // when it was last written, or zero

	kallsyms func() *kernelSymbols

	mu     sync.Mutex
	kernel *Module
}

// Recording returns the view of a recording that lies in dir and was last written at the given time.
func (s *Set) Recording(reader *perfdata.Reader, dir string, written time.Time) *Recording {
	r := &Recording{set: s, reader: reader, arch: reader.Arch(), dir: dir, written: written, clock: reader.Clock()}
	r.kallsyms = sync.OnceValue(r.loadKallsyms)
	return r
}

// Len returns the number of modules in the set.
func (r *Recording) Len() int { return int(r.set.count) }

// anonymous has the starts of the names of mappings that have no file.
var anonymous = []string{
	"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:", "[stack", "[heap]", "[anon", "//toolong", "//enomem",
}

// User returns the module of an executable mapping in a process, or nil if it is anonymous memory.
func (r *Recording) User(m *perfdata.Mmap) *Module {
	name := strings.TrimSuffix(string(m.Path), " (deleted)")
	switch {
	case name == "" || slices.ContainsFunc(anonymous, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
		return nil
	case name == "[vdso]":
		return r.vdso(m)
	case name[0] == '[':
		return r.set.Opaque(name)
	}
	ids := r.ids(m, string(m.Path), name)
	k := key{path: name, inode: m.Inode, generation: m.Generation, hostname: r.reader.Hostname}
	if len(ids) == 1 {
		k.id = string(ids[0])
	}
	if known := r.set.byKey[k]; known != nil {
		return known
	}
	file := &Module{
		Kind: File, Path: name, rec: r, ids: ids,
		pid: m.PID, inode: m.Inode, generation: m.Generation, offset: m.Offset, length: m.Length,
	}
	file.recognise()
	// One build is one module on any host and under any inode, if the id is that of the mapped file.
	same := k
	if len(ids) == 1 && !file.hasIDOfAnother() {
		same = key{path: name, id: k.id}
	}
	r.set.byKey[k] = r.set.shared(same, func() *Module { return file })
	return r.set.byKey[k]
}

// ids returns the build id in a mapping, or else those that the header has for the first of names.
func (r *Recording) ids(m *perfdata.Mmap, names ...string) [][]byte {
	if len(bytes.Trim(m.BuildID, "\x00")) > 0 {
		return [][]byte{bytes.Clone(m.BuildID)}
	}
	for _, name := range names {
		if ids := r.reader.BuildIDs[name]; ids != nil {
			return ids
		}
	}
	return nil
}

func (r *Recording) vdso(m *perfdata.Mmap) *Module {
	name, compat := "[vdso]", r.arch.ABI().WordSize == 8 && m.Start < 1<<32
	if compat {
		name = "[vdso32]"
	}
	ids := r.ids(m, name)
	k := key{path: name, id: string(bytes.Join(ids, nil)) + r.reader.Kernel + r.arch.String()}
	return r.set.shared(k, func() *Module {
		return &Module{Kind: VDSO, Path: "[vdso]", rec: r, ids: ids, pid: m.PID, compat: compat, length: m.Length}
	})
}

// Kernel returns the module of a mapping in the kernel.
func (r *Recording) Kernel(m *perfdata.Mmap) *Module {
	name := string(m.Path)
	k := &Module{Kind: KernelModule, Path: name, rec: r, Start: m.Start, End: m.Start + m.Length}
	if landmark, ok := strings.CutPrefix(name, perfdata.KernelName); ok {
		k.Kind, k.Path, k.Landmark, k.LandmarkAddr = Kernel, perfdata.KernelName, landmark, m.Offset
	}
	k.ids = r.ids(m, k.Path)
	k = r.set.shared(key{path: name, id: fmt.Sprint(k.ids, k.Start, k.End), hostname: r.reader.Hostname},
		func() *Module { return k })
	if k.Kind == Kernel {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.kernel = k
	}
	return k
}
