package space

import (
	"bytes"

	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A program can copy its code to anonymous memory at the same address, so as to have it in huge pages.
// That memory still holds the file's code, and is no JIT's.

// movedCode returns the files' code that an anonymous mapping replaces with a copy of it.
func (t *Tracker) movedCode(space *Space, start, end uint64) (moved []Mapping) {
	for old := range space.Map.within(start, end) {
		if old.Module == nil || !old.Module.IsFile() {
			continue
		}
		isProgram := old.Module.Original() == space.Program // which is never unloaded
		if isProgram || isLibraryMoved(space.Map, old, start, end) {
			moved = append(moved, Mapping{
				Start: max(old.Start, start), End: min(old.End, end), Bias: old.Bias, Module: t.modules.Moved(old.Module, isProgram),
			})
		}
	}
	return moved
}

// isLibraryMoved tells a copy of a library's code from what has taken the addresses of an unloaded one, of which perf has no record.
func isLibraryMoved(all *Map, old *Mapping, start, end uint64) bool {
	const hugePage = 2 << 20
	if next := all.Find(old.End); next != nil && next.Module == nil {
		return false // the library's data would be there
	}
	return start == old.Start && end == old.End || start >= old.Start && end <= old.End && (start|end)%hugePage == 0
}

// A gap finds code that was moved before the recording began. perf lists such a process's
// mappings in order, and there it is anonymous code between two parts of a file, just as long as what is missing.
type gap struct {
	pid        int32
	path       []byte // of the file below
	bias       uint64
	start, end uint64
}

// follow takes in each mapping that is older than the recording. If one closes a gap, it returns the file's mapping for that.
func (g *gap) follow(m *perfdata.Mmap, anonymous bool) (filled perfdata.Mmap, ok bool) {
	adjoins := m.PID == g.pid && m.Start == g.end
	if anonymous {
		if adjoins && m.Executable {
			g.end = end(m)
		}
		return filled, false
	}
	ok = adjoins && g.start < g.end && m.Offset-m.Start == g.bias && bytes.Equal(m.Path, g.path)
	filled = *m
	filled.Start = g.start
	filled.Length = g.end - g.start
	filled.Offset = g.start + g.bias
	*g = gap{pid: m.PID, path: append(g.path[:0], m.Path...), bias: m.Offset - m.Start, start: end(m), end: end(m)}
	return filled, ok
}

// fillGap maps the code that a mapping shows to have been moved before the recording began, if any.
func (t *Tracker) fillGap(p *process, m *perfdata.Mmap) {
	filled, ok := t.gap.follow(m, module.IsAnonymous(m))
	if !ok {
		return
	}
	mod, bias := t.modules.User(&filled)
	if mod == nil || !mod.IsFile() {
		return
	}
	space := *p.space
	space.Map = space.Map.With(Mapping{Start: filled.Start, End: end(&filled), Bias: bias, Module: t.modules.Moved(mod, true)})
	p.space = &space
}
