package find

import (
	"cmp"
	"io/fs"
	"os"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
)

// A growingMap is the latest reading of a map that is still being written.
type growingMap struct {
	mu    sync.Mutex
	names *jit.Map
	path  string
	info  fs.FileInfo
}

// MapWith is Map, but while a stream is read, it reads the file again for an address that was not yet listed.
// That is for maps by which code is unwound. Their runtimes list code before they run it.
func (j *JIT) MapWith(addr uint64) *jit.Map {
	first := j.Map()
	if !j.rec.isStream() || !first.TellsFrames() || first.Holds(addr) {
		return first
	}
	g := &j.growing
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.names != nil && (g.names.Holds(addr) || !g.grew()) {
		return g.names
	}
	g.names = cmp.Or(g.names, first)
	g.path = ""
	j.findMap(j.firstSearch(), func(file *mmap.File, place jitPlace) {
		g.names = jit.ParseMap(file.Data)
		g.path = place.String()
		g.info = file.Info
	})
	return g.names
}

func (g *growingMap) grew() bool {
	info, err := os.Stat(g.path)
	if err != nil { // as under /proc, once the process has ended
		return g.path != ""
	}
	return !isUnchanged(g.info, info)
}
