package module

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/clock"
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

	number int // among the set's recordings, from 1
	wall   clock.Clock

	paths      map[string]*pathUse
	lastMapper int32 // the process that mapped a file last

	kallsyms func() *kernelSymbols

	mu     sync.Mutex
	kernel *Module
}

// An Origin is what the file system says of a recording. It is zero for a stream.
type Origin struct {
	Dir              string
	Created, Written time.Time
}

// Recording returns the view of a recording.
func (s *Set) Recording(reader *perfdata.Reader, origin Origin) *Recording {
	r := &Recording{set: s, reader: reader, arch: reader.Arch(), dir: origin.Dir, written: origin.Written, clock: reader.Clock()}
	s.recordings++
	r.number, r.paths = s.recordings, map[string]*pathUse{}
	r.wall = clock.Clock{
		Zero: reader.Boot, Local: reader.Hostname != "" && !r.isForeign(), Created: origin.Created, Written: origin.Written,
		First: reader.FirstSample, Last: reader.LastSample,
		Monotonic: slices.ContainsFunc(reader.Events, func(e *perfdata.Event) bool { return e.NamedClock }),
	}
	r.kallsyms = sync.OnceValue(r.loadKallsyms)
	return r
}

// Len returns the number of binaries in the set. Generated code does not count.
func (r *Recording) Len() int { return len(r.set.byKey) }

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
	return r.file(m, name)
}

// A pathUse is what is known of all files that a recording mapped under one path.
type pathUse struct {
	first     inode
	contested bool  // it has held more than one
	now       stamp // of the file that it holds now, if inodes mean anything here
}

func (r *Recording) file(m *perfdata.Mmap, name string) *Module {
	r.lastMapper = m.PID
	k := key{path: name}
	if hasID(m) {
		k.id = string(m.BuildID)
	} else {
		k.recording, k.inode = r.number, inodeOf(m)
		k.stale = r.isRewritten(r.use(name, k.inode).now, k.inode, m.Time)
	}
	return r.set.shared(k, func() *Module {
		file := &Module{
			Kind: File, Path: name, rec: r, ids: r.ids(m, string(m.Path), name), idMapped: hasID(m),
			pid: m.PID, mappedAt: m.Time, inode: inodeOf(m), offset: m.Offset, length: m.Length,
		}
		if id, ok := r.set.search.Chosen[k]; ok {
			file.ids = [][]byte{id}
		}
		file.recognise()
		return file
	})
}

// use notes that a path was mapped from an inode.
func (r *Recording) use(path string, in inode) *pathUse {
	use, known := r.paths[path]
	if !known {
		use = &pathUse{first: in}
		r.paths[path] = use
	}
	use.contested = use.contested || use.first.differs(in)
	// While a stream is live, a file can change between two mappings.
	if r.seesFiles() && (!known || r.written.IsZero() && !isSystem(path)) {
		use.now = stampOf(path)
	}
	return use
}

func hasID(m *perfdata.Mmap) bool { return len(bytes.Trim(m.BuildID, "\x00")) > 0 }

// ids returns the build id in a mapping, or else those that the header has for the first of names.
func (r *Recording) ids(m *perfdata.Mmap, names ...string) [][]byte {
	if hasID(m) {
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
