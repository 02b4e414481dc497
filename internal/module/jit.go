package module

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/perfunwind/perfunwind/internal/insn"
	"github.com/perfunwind/perfunwind/internal/jit"
	"github.com/perfunwind/perfunwind/internal/mmap"
	"github.com/perfunwind/perfunwind/perfdata"
)

// jitFiles is what a runtime wrote about a process's code.
type jitFiles struct {
	dump    func() *jit.Dump // nil if the process announced none
	perfMap func() *jit.Map
	cycles  bool // the dump's times are cycle counts, and so on the recording's clock
}

func newJITFiles(m *Module, dumpPath string) *jitFiles {
	files := &jitFiles{perfMap: sync.OnceValue(m.loadPerfMap)}
	if dumpPath != "" {
		files.dump = sync.OnceValue(func() (dump *jit.Dump) {
			m.Guard(func() { dump = m.loadDump(dumpPath) })
			return dump
		})
	}
	return files
}

// readJITFile returns a file that the process wrote, from where it did or from beside the recording.
func (m *Module) readJITFile(name, inNamespace string) (data []byte, found string) {
	r, s := m.rec, m.rec.set
	var paths []string
	if r.isLocal() {
		paths = append(paths, under(fmt.Sprintf("/proc/%d/root", m.pid), inNamespace))
	}
	if s.search.SymFS != "" || !r.isForeign() {
		paths = append(paths, s.recorded(name))
	}
	for _, dir := range append([]string{r.dir}, s.search.DebugDirs...) {
		if dir != "" {
			paths = append(paths, under(dir, path.Base(name)))
		}
	}
	for _, path := range paths {
		view, err := mmap.Open(path)
		if err == nil {
			s.onClose(view.Close)
			return view.Data, path
		}
		if !errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(path, "/proc/") {
			m.Note(Rejected, err.Error())
		}
	}
	return nil, ""
}

func (m *Module) loadPerfMap() *jit.Map {
	// A process in a container names the file by the id that it has in there.
	pid := fmt.Sprint(m.pid)
	inner := pid
	if m.rec.isLocal() {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		for line := range strings.Lines(string(status)) {
			if ids := strings.Fields(line); len(ids) > 1 && ids[0] == "NSpid:" {
				inner = ids[len(ids)-1]
			}
		}
	}
	data, path := m.readJITFile("/tmp/perf-"+pid+".map", "/tmp/perf-"+inner+".map")
	names := jit.ParseMap(data)
	if err := names.Err(); err != nil {
		m.Note(Damaged, fmt.Sprintf("%s: %v", path, err))
	}
	return names
}

func (m *Module) loadDump(name string) *jit.Dump {
	data, path := m.readJITFile(name, name)
	if path == "" {
		m.Note(Rejected, name+" was not found")
		return nil
	}
	dump, err := jit.ParseDump(data, func(cycles uint64) (uint64, bool) {
		m.jit.cycles = true
		return m.rec.clock.Time(cycles)
	})
	if err != nil {
		m.Note(Damaged, fmt.Sprintf("%s: %v", path, err))
	}
	return dump
}

// An offset with inDump set stands for a position in one piece of a jitdump's
// code, whose index is in the upper half. Any other is an address.
const inDump = 1 << 63

// JITOffset returns the offset of what a jitdump had at an address when a sample was taken.
func (m *Module) JITOffset(addr uint64, sample *perfdata.Record) (uint64, bool) {
	if m.jit.dump == nil || m.jit.dump() == nil {
		return 0, false
	}
	var time uint64
	if m.jit.cycles || sample.Event.NamedClock {
		time = sample.Time
	}
	code, ok := m.jit.dump().Find(addr, time)
	if !ok || addr-code.Start >= 1<<32 {
		return addr, true
	}
	return inDump | uint64(code.Index)<<32 | (addr - code.Start), true
}

// dumped returns the jitdump's code at an offset, or nil, and the offset's address.
func (m *Module) dumped(offset uint64) (*jit.Code, uint64) {
	if m.Kind != JIT || offset&inDump == 0 || m.jit.dump == nil {
		return nil, offset
	}
	code := m.jit.dump().Code(int(offset &^ inDump >> 32))
	if code == nil {
		return nil, offset
	}
	return code, code.Start + uint64(uint32(offset))
}

// JITAddress returns the address of an offset.
func (m *Module) JITAddress(offset uint64) uint64 {
	_, addr := m.dumped(offset)
	return addr
}

// JITCode returns the instructions of the function at an offset, if they were saved, with its bounds and the offset's address.
func (m *Module) JITCode(offset uint64) (code insn.Code, start, end, addr uint64, ok bool) {
	if b := m.Binary(); b != nil {
		addr, _ = b.File.Address(offset)
		f, ok := b.Function(addr)
		return b.Code, f.Start, f.End, addr, ok
	}
	c, addr := m.dumped(offset)
	if c == nil || c.Bytes == nil {
		return insn.Code{}, 0, 0, 0, false
	}
	read := func(addr uint64) []byte { return c.Bytes[min(addr-c.Start, uint64(len(c.Bytes))):] }
	return insn.Code{Arch: m.rec.arch, Read: read}, c.Start, c.Start + c.Size, addr, true
}

// JITName returns the runtime's name for the code at an offset, or "", and its source position if known.
func (m *Module) JITName(offset uint64) (name, file string, line int) {
	code, addr := m.dumped(offset)
	if code == nil {
		name, _, _ = m.jit.perfMap().Find(addr)
		return name, "", 0
	}
	file, line = code.Line(addr)
	return code.Name(), file, line
}
