package module

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/perfdata"
)

// jitFiles is what a runtime wrote about a process's code.
//
// Each file is looked for twice. The walk needs it before the process is known to have ended,
// and in a stream before it is whole. Names come only from what the second search finds.
type jitFiles struct {
	process   *Process
	dumpPath  string
	announced uint64 // when the process mapped its dump, or 0

	dump, finalDump   func() *jit.Dump // nil if the process announced none
	perfMap, finalMap func() *jit.Map
	history           func() *jit.History // of finalMap, or nil
	mapInfo, dumpInfo fs.FileInfo         // of the first search's files
	reused            atomic.Bool         // an address went unnamed because several functions had it
	named             atomic.Bool         // there is a file of names
}

func newJITFiles(m *Module, p *Process) *jitFiles {
	files := &jitFiles{process: p}
	files.perfMap = sync.OnceValue(func() *jit.Map { return m.loadMap(false) })
	files.finalMap = sync.OnceValue(func() *jit.Map { return m.loadMap(true) })
	files.history = sync.OnceValue(func() (h *jit.History) {
		m.Guard(func() { h = files.finalMap().History() })
		return h
	})
	return files
}

// searchJIT runs one of the two searches. Only the final one has its notes kept.
func (m *Module) searchJIT(final bool, run func(*jitSearch)) {
	s := &jitSearch{rec: m.rec, process: m.jit.process}
	if final {
		s.ended = s.process.Ended
	}
	if s.ended == 0 {
		s.now = m.rec.running(s.process)
	}
	m.Guard(func() { run(s) })
	for _, note := range s.notes {
		if final {
			m.Note(note.Trouble, note.Detail)
		}
	}
}

func isUnchanged(old, now fs.FileInfo) bool {
	return os.SameFile(old, now) && old.Size() == now.Size() && old.ModTime().Equal(now.ModTime())
}

func mapPath(pid string) string { return "/tmp/perf-" + pid + ".map" }

// noNames is the map of a process that has none.
var noNames = jit.ParseMap(nil)

func (m *Module) loadMap(final bool) *jit.Map {
	names := noNames
	m.searchJIT(final, func(s *jitSearch) {
		// A process in a container names the file by the id that it has in there.
		pid := fmt.Sprint(m.pid)
		s.first(mapPath(pid), mapPath(cmp.Or(s.now.innerPID, pid)), func(file *mmap.File, place jitPlace) error {
			if !final {
				names = jit.ParseMap(file.Data)
				m.jit.mapInfo = file.Info
				return nil
			}
			names = m.jit.perfMap()
			if !isUnchanged(m.jit.mapInfo, file.Info) {
				names = jit.ParseMap(file.Data)
			}
			if err := names.Err(); err != nil {
				s.notes = append(s.notes, Note{Damaged, fmt.Sprintf("%s: %v", place, err)})
			}
			m.jit.named.Store(true)
			return nil
		})
	})
	return names
}

func (m *Module) loadDump(final bool) (found *jit.Dump) {
	files := m.jit
	m.searchJIT(final, func(s *jitSearch) {
		s.first(files.dumpPath, files.dumpPath, func(file *mmap.File, _ jitPlace) error {
			var dump *jit.Dump
			// A finished recording is older than whatever the dump has gained.
			if final && files.dump() != nil && os.SameFile(files.dumpInfo, file.Info) &&
				(!m.rec.written.IsZero() || isUnchanged(files.dumpInfo, file.Info)) {
				dump = files.dump()
			} else {
				var err error
				dump, err = jit.ParseDump(file.Data, m.rec.clock.Time)
				if err != nil {
					return err
				}
			}
			if err := s.checkDump(dump, file.Info, files); err != nil {
				return err
			}
			found = dump
			if final {
				files.named.Store(true)
			} else {
				files.dumpInfo = file.Info
			}
			return nil
		})
		if found == nil && len(s.notes) == 0 {
			s.notes = append(s.notes, Note{Rejected, files.dumpPath + " was not found"})
		}
	})
	return found
}

// checkDump says why a jitdump's contents are not those of the process.
func (s *jitSearch) checkDump(dump *jit.Dump, info fs.FileInfo, files *jitFiles) error {
	p := s.process
	if dump.PID != 0 && dump.PID != p.PID && path.Base(files.dumpPath) != fmt.Sprintf("jit-%d.dump", dump.PID) {
		return fmt.Errorf("it is that of process %d", dump.PID)
	}
	const slack = 10e6 // nanoseconds
	first, last := dump.Span()
	var other bool
	switch timed := dump.Cycles || isMonotonic(s.rec.reader.Events[0], files.announced); {
	case timed && last != 0:
		other = last+slack < p.Began || s.ended != 0 && first > s.ended+slack
	case !dump.Created.IsZero():
		other = s.isBefore(dump.Created) || s.isAfter(dump.Created)
	default:
		// Its own times say nothing, so only a copy may be newer than the process.
		original, err := os.Stat(files.dumpPath)
		other = err == nil && s.rec.isLocal() && os.SameFile(original, info) && s.isAfter(info.ModTime())
	}
	if other {
		return errors.New("its times are those of another run")
	}
	return nil
}

// isMonotonic reports whether a record's time is on the clock of jitdumps, and not perf's own or the calendar's.
func isMonotonic(e *perfdata.Event, time uint64) bool { return e.NamedClock && time < 1<<60 }

// An offset with inDump set stands for a position in one piece of a jitdump's
// code, whose index is in the upper half. Any other is an address.
const inDump = 1 << 63

// JITOffset returns the offset of what a jitdump had at an address when a sample was taken.
func (m *Module) JITOffset(addr uint64, sample *perfdata.Record) (uint64, bool) {
	if m.jit.dump == nil || m.jit.dump() == nil {
		return 0, false
	}
	var time uint64
	if m.jit.dump().Cycles || isMonotonic(sample.Event, sample.Time) {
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

// JITLabel returns what a function at an offset calls itself, and whether the offset is its start.
// It serves the walk, and is no name to show.
func (m *Module) JITLabel(offset uint64) (label string, atStart bool) {
	if m.Kind != JIT {
		return "", false
	}
	m.Guard(func() {
		if code, addr := m.dumped(offset); code != nil {
			label, atStart = code.Name(), addr == code.Start
		} else if name, start, ok := m.jit.perfMap().Find(addr); ok {
			label, atStart = name, addr == start
		}
	})
	return label, atStart
}

// JITName returns the runtime's name for the code at an offset, or "", and its source position if known.
// The recording must have been read.
func (m *Module) JITName(offset uint64) (name, file string, line int) {
	files := m.jit
	code, addr := m.dumped(offset)
	if files.dump != nil {
		dump := files.finalDump()
		if dump != files.dump() {
			code = nil
			if dump != nil {
				code, _ = dump.Find(addr, 0)
			}
		}
		if code != nil {
			file, line = code.Line(addr)
			return code.Name(), file, line
		}
		if dump != nil && dump.Holds(addr) {
			files.reused.Store(true)
		}
	}
	name, _, ok := files.finalMap().Find(addr)
	if !ok && files.history() != nil {
		name, ok = files.history().Find(addr)
	}
	if !ok && files.finalMap().Holds(addr) {
		files.reused.Store(true)
	}
	return name, "", 0
}

// HasOrderedMap reports whether SawTogether can help to name a JIT module's code. The recording must have been read.
func (m *Module) HasOrderedMap() bool {
	return m.jit != nil && (m.jit.dump == nil || m.jit.dump() == nil) && m.jit.history() != nil
}

// SawTogether takes the offsets that a sample is the first to have. Samples must come in order.
func (m *Module) SawTogether(offsets []uint64) { m.jit.history().Saw(offsets) }

// Origin returns the recording and the process of a JIT module.
func (m *Module) Origin() (*Recording, *Process) { return m.rec, m.jit.process }

// JITNames says what naming a JIT module found.
type JITNames struct {
	Found  bool // a map or a jitdump is in use
	Dump   bool // a jitdump is in use
	Timed  bool // the recording is on the jitdump's clock
	Stream bool // the jitdump was still being written while the recording was read
	Reused bool // an address has no name because several functions had it
}

// JITNames returns what naming the module's frames found.
func (m *Module) JITNames() JITNames {
	files := m.jit
	names := JITNames{Found: files.named.Load(), Dump: files.dump != nil && files.finalDump() != nil, Reused: files.reused.Load()}
	names.Timed = isMonotonic(m.rec.reader.Events[0], files.announced)
	names.Stream = names.Dump && m.rec.written.IsZero() && files.finalDump() != files.dump()
	return names
}

// IsJVM reports whether a JIT module is a JVM's. The recording must have been read.
func (m *Module) IsJVM() bool { return m.jit != nil && m.jit.process.Java }
