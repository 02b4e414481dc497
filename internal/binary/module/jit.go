package module

import (
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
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

	inherited                           *Inheritance // nil unless a forebear may have names
	anyDump                             bool         // it or a forebear has a jitdump
	mayHaveNames, tellsFrames, isDotNet func() bool
}

func newGenerated(r *Recording, p *find.Process, dump *perfdata.Mmap, inherited *Inheritance, notes *find.Notes) *generated {
	g := &generated{rec: r, process: p, files: r.files.JIT(p, dump, notes), hasDump: dump != nil, inherited: inherited}
	g.anyDump = g.hasDump || inherited != nil && inherited.Parent.jit.anyDump
	g.history = sync.OnceValue(func() (h *jit.History) {
		notes.Guard(func() { h = g.files.FinalMap().History() })
		return h
	})
	g.mayHaveNames = sync.OnceValue(func() bool { return g.hasDump || inherited != nil || r.MayHaveMap(p.PID) })
	g.tellsFrames = sync.OnceValue(func() bool {
		return g.anyDump || g.files.Map().TellsFrames() || inherited != nil && inherited.Parent.jit.tellsFrames()
	})
	g.isDotNet = sync.OnceValue(func() (is bool) {
		notes.Guard(func() { is = jit.IsDotNet(g.files.Dump(), g.files.Map) })
		return is
	})
	return g
}

// An offset with inDump set stands for a position in one piece of a jitdump's
// code, whose index is in the upper half. Any other is an address.
const inDump = 1 << 63

// A moment is a record's time, and whether that is on the clock of most jitdumps.
type moment struct {
	time      uint64
	monotonic bool
}

// JITOffset returns the module and offset of what a jitdump had at an address when a
// sample was taken. The module is a forebear's for code that the process inherited.
func (m *Module) JITOffset(addr uint64, sample *perfdata.Record) (owner *Module, offset uint64, ok bool) {
	g := m.jit
	if !g.anyDump || g.inherited == nil && g.files.Dump() == nil {
		return nil, 0, false
	}
	at := moment{sample.Time, find.IsMonotonic(sample.Event, sample.Time)}
	owner = m
	code := g.codeAt(addr, at)
	if code == nil && g.inherited != nil && !g.lists(addr) {
		owner, code = g.inheritedCode(addr, at)
	}
	if code == nil || addr-code.Start >= 1<<32 {
		return m, addr, true
	}
	return owner, inDump | uint64(code.Index)<<32 | (addr - code.Start), true
}

// codeAt returns what the process's own jitdump had at an address, or nil.
func (g *generated) codeAt(addr uint64, at moment) *jit.Code {
	dump := g.files.Dump()
	if dump == nil {
		return nil
	}
	if !dump.Cycles && !at.monotonic {
		at.time = 0
	}
	code, _ := dump.Find(addr, at.time)
	return code
}

// lists reports whether the process's own files have code at an address at any time.
func (g *generated) lists(addr uint64) bool {
	if dump := g.files.Dump(); dump != nil {
		return dump.Holds(addr)
	}
	return g.files.Map().Holds(addr)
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
	start, bytes, addr := m.jit.instructions(offset)
	if bytes == nil {
		return insn.Code{}, 0, 0, 0, false
	}
	read := func(addr uint64) []byte { return bytes[min(addr-start, uint64(len(bytes))):] }
	return arch.Of(m.jit.rec.arch).Code(read, nil), start, start + uint64(len(bytes)), addr, true
}

// instructions returns the start and the bytes of the function at an offset, if they are known, and the offset's address.
func (g *generated) instructions(offset uint64) (start uint64, bytes []byte, addr uint64) {
	c, addr := g.dumped(offset)
	if c != nil && c.IsPython() {
		return c.Start, jit.Trampoline(g.rec.arch, c.Size), addr
	}
	if c != nil {
		return c.Start, c.Bytes, addr
	}
	names := g.namer(addr, firstMap).files.MapWith(addr)
	if name, start, _ := names.Find(addr); jit.IsPython(name) {
		return start, jit.Trampoline(g.rec.arch, names.Size(addr)), addr
	}
	return 0, nil, addr
}

// DescribesJITFrames reports whether the runtime's files may say more of a frame than that it is generated code.
func (m *Module) DescribesJITFrames() bool { return m.jit == nil || m.jit.tellsFrames() }

// HasDotNetCode reports whether the runtime's files are those of .NET.
func (m *Module) HasDotNetCode() bool { return m.jit != nil && m.jit.isDotNet() }

// JITRow fills in the row of an offset from a jitdump's unwinding record, if there is one.
func (m *Module) JITRow(offset uint64, row *dwarfunwind.Row) (*frame.ABI, bool) {
	code, addr := m.jit.dumped(offset)
	if code == nil || !code.Row(m.jit.rec.arch, addr, row) {
		return nil, false
	}
	return m.jit.rec.arch.ABI(), true
}

// Runtime returns what made a JIT module's code, if that is known. The recording must have been read.
func (m *Module) Runtime() jit.Runtime {
	if m.jit == nil || m.jit.process.Runtime == nil {
		return jit.UnknownRuntime
	}
	return m.jit.process.Runtime()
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
		} else if name, start, ok := m.jit.namer(addr, firstMap).files.Map().Find(addr); ok {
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
	names := g.namer(addr, finalMap).files.FinalMap()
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
	found := files.Found()
	for from := m.jit.inherited; from != nil && !found; from = from.Parent.jit.inherited {
		found = from.Parent.jit.files.Found()
	}
	return JITNames{
		Found: found, Dump: files.FinalDump() != nil, Timed: files.IsTimed(), Stream: files.DumpGrew(),
		Reused: m.jit.reused.Load(),
	}
}
