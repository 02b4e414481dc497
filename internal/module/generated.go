package module

import (
	"bytes"
	"path"
	"strings"

	"github.com/perfunwind/perfunwind/perfdata"
)

// JIT returns a new module for a process's anonymous code, with the path of its jitdump file or "".
func (r *Recording) JIT(pid int32, dumpPath string) *Module {
	m := &Module{Kind: JIT, Path: "[jit]", rec: r, pid: pid}
	m.jit = newJITFiles(m, dumpPath)
	return r.set.add(m)
}

// IsJITDump reports whether a mapping is the one by which a JIT announces its jitdump file.
func IsJITDump(m *perfdata.Mmap) bool {
	return bytes.HasSuffix(m.Path, []byte(".dump")) && strings.HasPrefix(path.Base(string(m.Path)), "jit-")
}

// KernelCode returns the module of a BPF program or other code that the kernel made.
func (r *Recording) KernelCode(k *perfdata.Ksymbol) *Module {
	return r.set.add(&Module{Kind: KernelCode, Path: k.Name, rec: r, Start: k.Start, End: k.Start + k.Length})
}
