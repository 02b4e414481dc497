package walk

import (
	"math"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/prefetch"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A recording is read once, so all of it comes from main memory, and each step
// of a walk needs the one before. Waiting for that would be most of a walk's
// time. So samples are prefetched in two stages, a few walks ahead.

const (
	cacheLine = 64
	fields    = 5 * cacheLine // about how much of a sample comes before its stack copy
)

// PrefetchFields is the first stage: the fields before a sample's stack copy, and the one after it.
func (w *Walker) PrefetchFields(in *Input) {
	if body := in.Record.Body; len(body) > 0 {
		prefetch.Once(body[:min(len(body), fields)])
		prefetch.Value(&body[max(len(body)-2*8, 0)])
		prefetch.Value(&body[len(body)-1])
	}
}

// A habit is how far into their copies a thread's walks have lately gone.
type habit struct {
	depth uint64 // a fading maximum, leaving out large frames
	top   uint64 // where the last one found its root
}

const numHabits = 64

func (w *Walker) habit() *habit { return &w.habits[uint32(w.in.Record.TID)%numHabits] }

// prefetchWalk is the second: as much of the copy as the walk is
// likely to need, and the rule of the sampled instruction, which is seldom in use.
func (w *Walker) prefetchWalk() {
	if data, h := w.Stack.Data, w.habit(); len(data) > 0 {
		prefetch.Once(data[:min(uint64(len(data)), max(h.depth, fields), h.top-w.Stack.Base+cacheLine)])
	}
	if w.in.Record.Mode() != perfdata.Kernel {
		w.prefetchSite(w.Sample.IP, Exact)
		return
	}
	w.sites.caches[Exact].Prefetch(dwarfunwind.Key{Binary: w.in.Kernel.Fallback.ID, Offset: w.Sample.IP})
	w.prefetchSite(w.sampled.PC, Exact)
}

// prefetchSite takes the address to be in the last mapping that had its slot. If not, little is lost.
func (w *Walker) prefetchSite(addr uint64, kind SiteKind) {
	s := w.spanOf(addr)
	w.sites.caches[kind].Prefetch(dwarfunwind.Key{Binary: s.Binary, Offset: addr + s.Bias})
}

func (w *Walker) noteHabit() {
	const perFrame = 4 * cacheLine
	h, used := w.habit(), min(w.Core.SP-w.Stack.Base, uint64(len(w.Frames)-w.user)*perFrame)
	h.depth, h.top = max(used+cacheLine, h.depth-h.depth/16), w.Core.SP
	if w.end != frame.Root { // the next may go further
		h.top = math.MaxInt64
	}
}
