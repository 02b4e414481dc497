package module

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/perfdata"
)

// JIT returns a new module for a process's anonymous code. dump is the mapping of its jitdump file, or nil.
func (r *Recording) JIT(p *Process, dump *perfdata.Mmap) *Module {
	m := &Module{Kind: JIT, Path: "[jit]", rec: r, pid: p.PID}
	m.jit = newJITFiles(m, p)
	if dump != nil {
		m.jit.dumpPath, m.jit.announced = string(dump.Path), dump.Time
		m.jit.dump = sync.OnceValue(func() *jit.Dump { return m.loadDump(false) })
		m.jit.finalDump = sync.OnceValue(func() *jit.Dump { return m.loadDump(true) })
	}
	return r.set.add(m)
}

// NamelessJIT returns the module that all processes share which have no map and can no longer write one.
// It is nil for any other process.
func (r *Recording) NamelessJIT(pid int32) *Module {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist)
	}
	if !r.isForeign() && exists(fmt.Sprint("/proc/", pid)) {
		return nil
	}
	search := jitSearch{rec: r}
	for _, place := range search.places(mapPath(fmt.Sprint(pid)), "") {
		if exists(place.String()) {
			return nil
		}
	}
	return r.set.shared(key{id: "generated, without names"}, func() *Module {
		m := &Module{Kind: JIT, Path: "[jit]", rec: r}
		m.jit = newJITFiles(m, new(Process))
		m.jit.perfMap = func() *jit.Map { return noNames }
		m.jit.finalMap = m.jit.perfMap
		return m
	})
}

// IsJITDump reports whether a mapping is the one by which a JIT announces its jitdump file.
func IsJITDump(m *perfdata.Mmap) bool {
	return bytes.HasSuffix(m.Path, []byte(".dump")) && strings.HasPrefix(path.Base(string(m.Path)), "jit-")
}

// KernelCode returns the module of a BPF program or other code that the kernel made.
// All loads of one program share it, wherever they lie.
func (r *Recording) KernelCode(k *perfdata.Ksymbol) *Module {
	return r.set.shared(key{path: k.Name, id: "made by the kernel"}, func() *Module {
		return &Module{Kind: KernelCode, Path: k.Name, rec: r, Start: k.Start, End: k.Start + k.Length}
	})
}
