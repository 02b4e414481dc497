package walk

import (
	"iter"
	"math"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/prefetch"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
	"github.com/perfunwind/perfunwind/internal/unwind/step"
)

// A recording is read once, so all of it comes from main memory, and each step
// of a walk needs the one before. Waiting for that would be most of a walk's
// time. So samples are prefetched in two stages, this many walks ahead.
const (
	fieldsAhead = 6
	decodeAhead = 1
)

// Samples yields the samples of n inputs in order, each valid until the next.
// Meanwhile it has the CPU fetch what the walks of the next few will read.
func (w *Walker) Samples(n int, input func(int) *Input) iter.Seq2[int, *Sample] {
	return func(yield func(int, *Sample) bool) {
		for i := -decodeAhead; i < n; i++ {
			if i+fieldsAhead < n {
				prefetchFields(input(i + fieldsAhead))
			}
			if next := i + decodeAhead; next < n {
				s := &w.samples[next%len(w.samples)]
				s.Decode(input(next), w.kernel)
				w.prefetcher.fetch(s)
			}
			if i >= 0 && !yield(i, &w.samples[i%len(w.samples)]) {
				return
			}
		}
	}
}

const (
	cacheLine  = 64
	fieldsSize = 5 * cacheLine // about how much of a sample comes before its stack copy
)

// prefetchFields is the first stage: the fields before a sample's stack copy, and the one after it.
func prefetchFields(in *Input) {
	body := in.Record.Body
	prefetch.Once(body[:min(len(body), fieldsSize)])
	if len(body) > fieldsSize {
		prefetch.Value(&body[len(body)-2*8])
		prefetch.Value(&body[len(body)-1])
	}
}

// A prefetcher is the second stage: as much of the copy as a walk is likely
// to need, and the rule of the sampled instruction, which is seldom in use.
type prefetcher struct {
	locator *sites.Locator
	extents [64]extent // by thread
}

// An extent is how far into their copies a thread's walks have lately gone.
type extent struct {
	depth uint64 // a fading maximum, leaving out large frames
	top   uint64 // where the last one found its root
}

func (p *prefetcher) extentOf(s *Sample) *extent {
	return &p.extents[uint32(s.Input.Record.TID)%uint32(len(p.extents))]
}

func (p *prefetcher) fetch(s *Sample) {
	if data := s.Copy.Data; len(data) > 0 {
		e := p.extentOf(s)
		prefetch.Once(data[:min(uint64(len(data)), max(e.depth, fieldsSize), e.top-s.Copy.Base+cacheLine)])
	}
	if s.InKernel() {
		p.locator.PrefetchKernel(s)
		p.locator.Prefetch(s, s.Core.PC, Exact)
	} else {
		p.locator.Prefetch(s, s.IP, Exact)
	}
}

// learn notes how far a walk of some frames went.
func (p *prefetcher) learn(s *Sample, result step.Result, depth int) {
	const perFrame = 4 * cacheLine
	e := p.extentOf(s)
	used := min(result.SP-s.Copy.Base, uint64(depth)*perFrame)
	e.depth = max(used+cacheLine, e.depth-e.depth/16)
	e.top = result.SP
	if result.End != frame.Root { // the next may go further
		e.top = math.MaxInt64
	}
}
