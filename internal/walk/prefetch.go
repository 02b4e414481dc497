package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/prefetch"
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
		prefetch.Value(&body[len(body)-1])
	}
}

// PrefetchFrames is the second: as much of the copy as walks have lately
// needed, and the rule of the sampled instruction, which is seldom in use.
func (w *Walker) PrefetchFrames(in *Input) {
	if body := in.Record.Body; len(body) > fields {
		prefetch.Once(body[fields:min(uint64(len(body)), fields+1+w.depth)])
	}
	if ip := in.Record.IP(); in.Record.Mode() == perfdata.Kernel {
		w.sites.caches[Exact].Prefetch(dwarfunwind.Key{Binary: in.Kernel.Fallback.ID, Offset: ip})
	} else {
		w.prefetchSite(in, ip, Exact)
	}
}

// prefetchSite takes the address to be in the last mapping that had its slot. If not, little is lost.
func (w *Walker) prefetchSite(in *Input, addr uint64, kind SiteKind) {
	s := w.spanOf(in.Space, addr)
	w.sites.caches[kind].Prefetch(dwarfunwind.Key{Binary: s.Binary, Offset: addr + s.Bias})
}

// noteDepth keeps a fading maximum of how far into the copy walks go, leaving out large frames.
func (w *Walker) noteDepth() {
	const perFrame = 4 * cacheLine
	used := min(w.Core.SP-w.Stack.Base, uint64(len(w.Frames)-w.user)*perFrame)
	w.depth = max(used+cacheLine, w.depth-w.depth/16)
}
