package module

import (
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/perfdata"
)

// generated is a process's JIT code, as its runtime's files describe it.
type generated struct {
	rec     *Recording
	process *find.Process
	files   *find.JIT
	hasDump bool                // the process announced a jitdump
	history func() *jit.History // of the final map, or nil
	reused  atomic.Bool         // an address went unnamed because several functions had it
}

func newGenerated(r *Recording, p *find.Process, files *find.JIT, notes *find.Notes) *generated {
	history := sync.OnceValue(func() (h *jit.History) {
		notes.Guard(func() { h = files.FinalMap().History() })
		return h
	})
	return &generated{rec: r, process: p, files: files, history: history}
}

// An offset with inDump set stands for a position in one piece of a jitdump's
// code, whose index is in the upper half. Any other is an address.
const inDump = 1 << 63

// JITOffset returns the offset of what a jitdump had at an address when a sample was taken.
func (m *Module) JITOffset(addr uint64, sample *perfdata.Record) (uint64, bool) {
	if !m.jit.hasDump {
		return 0, false
	}
	dump := m.jit.files.Dump()
	if dump == nil {
		return 0, false
	}
	var time uint64
	if dump.Cycles || find.IsMonotonic(sample.Event, sample.Time) {
		time = sample.Time
	}
	code, ok := dump.Find(addr, time)
	if !ok || addr-code.Start >= 1<<32 {
		return addr, true
	}
	return inDump | uint64(code.Index)<<32 | (addr - code.Start), true
}

// dumped returns the jitdump's code at an offset, or nil, and the offset's address.
func (g *generated) dumped(offset uint64) (*jit.Code, uint64) {
	if g == nil || offset&inDump == 0 || !g.hasDump {
		return nil, offset
	}
	code := g.files.Dump().Code(int(offset &^ inDump >> 32))
	if code == nil {
		return nil, offset
	}
	return code, code.Start + uint64(uint32(offset))
}

// JITCode returns the instructions of the function at an offset, if they were saved, with its bounds and the offset's address.
func (m *Module) JITCode(offset uint64) (code insn.Code, start, end, addr uint64, ok bool) {
	if b := m.Binary(); b != nil {
		addr, _ = b.File.Address(offset)
		f, ok := b.Function(addr)
		return b.Code, f.Start, f.End, addr, ok
	}
	c, addr := m.jit.dumped(offset)
	if c == nil || c.Bytes == nil {
		return insn.Code{}, 0, 0, 0, false
	}
	read := func(addr uint64) []byte { return c.Bytes[min(addr-c.Start, uint64(len(c.Bytes))):] }
	return arch.Of(m.jit.rec.arch).Code(read, nil), c.Start, c.Start + c.Size, addr, true
}

// JITLabel returns what a function at an offset calls itself, and whether the offset is its start.
// It serves the walk, and is no name to show.
func (m *Module) JITLabel(offset uint64) (label string, atStart bool) {
	if m.jit == nil {
		return "", false
	}
	m.Guard(func() {
		if code, addr := m.jit.dumped(offset); code != nil {
			label, atStart = code.Name(), addr == code.Start
		} else if name, start, ok := m.jit.files.Map().Find(addr); ok {
			label, atStart = name, addr == start
		}
	})
	return label, atStart
}

// JITName returns the runtime's name for the code at an offset, or "", and its source position if known.
// The recording must have been read.
func (m *Module) JITName(offset uint64) (name, file string, line int) {
	code, addr := m.jit.finalCode(offset)
	if code == nil {
		return m.jit.mappedName(addr), "", 0
	}
	file, line = code.Line(addr)
	return code.Name(), file, line
}

// finalCode is dumped for the jitdump that the final search found.
func (g *generated) finalCode(offset uint64) (*jit.Code, uint64) {
	code, addr := g.dumped(offset)
	dump := g.files.FinalDump()
	if dump == nil {
		return nil, addr
	}
	if dump != g.files.Dump() {
		code, _ = dump.Find(addr, 0)
	}
	if code == nil && dump.Holds(addr) {
		g.reused.Store(true)
	}
	return code, addr
}

// mappedName returns what the final map calls an address, or "".
func (g *generated) mappedName(addr uint64) string {
	names := g.files.FinalMap()
	name, _, ok := names.Find(addr)
	if !ok && g.history() != nil {
		name, ok = g.history().Find(addr)
	}
	if !ok && names.Holds(addr) {
		g.reused.Store(true)
	}
	return name
}

// HasOrderedMap reports whether SawTogether can help to name the module's code. The recording must have been read.
func (m *Module) HasOrderedMap() bool {
	return m.jit != nil && m.jit.files.Dump() == nil && m.jit.history() != nil
}

// SawTogether takes the offsets that a sample is the first to have. Samples must come in order.
func (m *Module) SawTogether(offsets []uint64) { m.jit.history().Saw(offsets) }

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
	files := m.jit.files
	return JITNames{
		Found: files.Found(), Dump: files.FinalDump() != nil, Timed: files.IsTimed(), Stream: files.DumpGrew(),
		Reused: m.jit.reused.Load(),
	}
}
