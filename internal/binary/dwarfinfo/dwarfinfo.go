// Package dwarfinfo finds the functions, inlined calls and source lines of
// addresses in DWARF 2 to 5, including dwz alternate files and split DWARF.
//
// It answers a whole batch of sorted addresses at once. That lets it read only
// the units that were hit, each in one pass, without building their tables.
// Addresses here are link-time addresses.
package dwarfinfo

import (
	"debug/elf"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// A Frame is a function, or an inlined call of one, and a position in it.
type Frame struct {
	// Name is qualified with its namespaces and classes if there is no
	// LinkageName and the language has them. It may hold template arguments.
	Name        string
	LinkageName string
	// Numbered, if set, is the better name of a lambda, a closure or a member of a local class:
	// LinkageName with numbers that an edit to another function does not change, or else Name.
	Numbered  string
	File      string
	Line      int
	StartLine int // where the function is declared
	// Nth is set for an inlined function that is known only as "operator()" or "{closure#0}".
	// It counts, from 1, the different functions of that name in the physical function.
	Nth int
}

// Companions finds the other files that debug information can be spread over.
// Any function may be nil or return nil. DWO may be called concurrently.
type Companions struct {
	Alt func(path string, buildID []byte) *elffile.File // the id is nil if the link has none
	DWO func(compDir, name string) *elffile.File
	DWP func() *elffile.File
}

// Data is the debug information of one binary. Its methods are safe for
// concurrent use, and a nil Data knows no address.
type Data struct {
	file       *elffile.File
	companions Companions
	main       *object
	alt        func() *object   // nil if there is none
	dwp        func() *dwpIndex // nil if there is none
	code       codeBounds

	unitSpans func() []unitSpan // from .debug_aranges
	streamed  bool              // see unitStream
	lookedUp  atomic.Bool

	mu       sync.Mutex
	err      error
	errOrder uint64
}

// New returns the debug information in f, or nil if there is none. It reads none of it yet.
func New(f *elffile.File, c Companions) *Data {
	if f.Section(".debug_info") == nil {
		return nil
	}
	d := &Data{file: f, companions: c, code: newCodeBounds(f)}
	d.main = newObject(d, f, "")
	d.alt = sync.OnceValue(d.openAlt)
	d.dwp = sync.OnceValue(d.openDWP)
	d.unitSpans = sync.OnceValue(d.readAranges)
	d.streamed = d.main.info.size > largestHeld
	return d
}

// Warm does ahead of time what any lookup is likely to need. It gives up once
// Lookup is called, which knows better what is needed.
func (d *Data) Warm() {
	if d == nil || d.streamed { // beside a stream there is time for the rest, and more memory than during the walk
		return
	}
	const step = 256 << 10
	d.fail(0, work.Guard(func() {
		o := d.main
		if len(d.unitSpans()) == 0 {
			for _, offset := range o.unitStarts(o.info.size) {
				o.unitAt(offset).load()
			}
		}
		// The longest comes first. What is left to Lookup, it can then do beside the rest of that.
		for _, s := range []section{o.info, o.abbrev, o.str, o.lineStr, o.rnglists, o.ranges, o.line} {
			for n := uint64(0); n < s.size && !d.lookedUp.Load(); n += step {
				if uint64(len(s.prefix(n+step))) < n {
					break
				}
			}
		}
	}))
}

// Lookup returns the frames at each of addrs, which must be sorted and
// distinct: innermost first, nil if nothing is known, and one frame with no
// name if only a line is. Without inlines there is one frame, the physical
// function, with the line in that function. The result does not depend on jobs.
// Addresses can share their frames, so these must not be changed.
func (d *Data) Lookup(addrs []uint64, inlines bool, jobs int) [][]Frame {
	frames := make([][]Frame, len(addrs))
	if d == nil || len(addrs) == 0 {
		return frames
	}
	d.lookedUp.Store(true)
	var queries []*query
	d.fail(0, work.Guard(func() {
		r := d.newRouter(addrs)
		if !d.streamed {
			queries = r.routeAll()
			return
		}
		d.answerStreaming(r, jobs, func(q *query) {
			tasks := 1
			if len(q.unit.data) > largestHeld/4 {
				tasks = min(jobs, 2)
			}
			d.fail(0, work.Each(tasks, 2, q.find))
			q.makeFrames(frames, inlines)
		})
	}))
	d.inflateFor(queries, jobs)
	d.fail(0, work.Each(jobs, 2*len(queries), func(i int) { queries[i/2].find(i % 2) }))
	d.fail(0, work.Each(jobs, len(queries), func(i int) { queries[i].makeFrames(frames, inlines) }))
	return frames
}

// inflateFor inflates sections side by side. Left to the queries, which all
// want the same section first, they would be inflated one after another.
func (d *Data) inflateFor(queries []*query, jobs int) {
	if len(queries) == 0 {
		return
	}
	o, last := d.main, queries[len(queries)-1].unit
	d.fail(0, work.Each(jobs, 2, func(i int) {
		if i == 0 {
			o.info.prefix(last.offset)
			return
		}
		for _, s := range []section{o.abbrev, o.str, o.lineStr} {
			s.all()
		}
		// Line programs come in the order of their units, so guess the same share.
		o.line.prefix(uint64(float64(last.offset) / float64(o.info.size) * float64(o.line.size)))
	}))
}

// Err describes damage or a missing companion that lookups have met, or is
// nil. Of several problems it is the one that lies first in the file.
func (d *Data) Err() error {
	if d == nil {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

// fail notes err, if it is not nil. Keeping the lowest order rather than the
// earliest call makes Err independent of scheduling.
func (d *Data) fail(order uint64, err error) {
	if err == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err == nil || order < d.errOrder || order == d.errOrder && err.Error() < d.err.Error() {
		d.err, d.errOrder = err, order
	}
}

// failf notes a problem that belongs to no unit.
func (d *Data) failf(format string, args ...any) { d.fail(0, fmt.Errorf(format, args...)) }

// codeBounds tells real code addresses from those of functions that the linker
// discarded. Those become 0, 1, -1 or -2, or with gold a small offset.
type codeBounds struct {
	low, high uint64
	mask      uint64 // clears the Thumb bit, which assemblers leave in
}

func newCodeBounds(f *elffile.File) codeBounds {
	b := codeBounds{low: ^uint64(0), mask: ^uint64(0)}
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && s.Size > 0 {
			b.low, b.high = min(b.low, s.Addr), max(b.high, s.Addr+s.Size)
		}
	}
	if b.high == 0 {
		b.low, b.high = 0, ^uint64(0)>>(64-8*f.WordSize)-1
	}
	b.low = max(b.low, 2)
	b.mask &^= f.CPU.ABI.ModeBit
	return b
}

func (b *codeBounds) contains(addr uint64) bool { return b.low <= addr && addr < b.high }

// A span is the addresses from low up to, but not including, high.
type span struct{ low, high uint64 }

// span returns the span from low to high, and whether it is real code.
func (b *codeBounds) span(low, high uint64) (span, bool) {
	s := span{low & b.mask, high & b.mask}
	return s, s.low < s.high && b.contains(s.low)
}
