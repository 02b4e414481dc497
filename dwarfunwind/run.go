package dwarfunwind

import (
	"encoding/binary"
	"unsafe"

	"github.com/perfunwind/perfunwind/frame"
)

// A Region is a mapping of a binary. An address in it, plus Bias, is a Key's Offset.
type Region struct {
	Start, Size, Bias uint64
	Binary            uint32
}

// A Lane is one of several walks that RunLanes takes side by side.
type Lane struct {
	Core frame.Core
	// Addr is where the frame is looked up, and Cache is the index of the cache to look in.
	// A step sets them to (Core.PC & Mask) - Back, and 0.
	Addr, Mask, Back uint64
	Cache            uint8
	Region           Region
	// Frames takes the ID of each frame that is left, as far as it has room.
	Frames []uint32
	// MarkedAt is the length of Frames after the last frame that had Marks.
	MarkedAt int

	base, wordMask uint64
	words          []byte // the places in the copy from which 8 bytes can be read
}

// SetStack gives the lane its stack copy.
func (l *Lane) SetStack(s *frame.Stack) {
	l.base, l.wordMask, l.words = s.Base, ^uint64(0)>>(uint(64-8*s.WordSize)&63), s.Data[:max(len(s.Data)-7, 0)]
}

// RunLanes takes one step in each lane in turn, starting with lanes[i], for as long
// as the steps are plain: in the Region, in the cache, inside the copy, and with no
// Marks but those in pass. It returns the first lane whose step is not, and the entry
// if it got so far. A second cache can keep sampled addresses apart from return addresses.
//
// Each step of a walk has to wait for the one before, and often for memory. Taken in turn, the waits overlap.
func RunLanes(caches *[2]*Cache, lanes []*Lane, i int, pass uint8) (int, *Entry) {
	tables, stop := [2]*cacheTable{caches[0].current(), caches[1].current()}, ^pass
	// This is Get and Step with no call, few live values, and no branch that depends on a plain rule.
	for {
		l := lanes[i]
		t := tables[l.Cache&1]
		if l.Addr-l.Region.Start >= l.Region.Size {
			return i, nil
		}
		key := Key{l.Region.Binary, l.Addr + l.Region.Bias}
		e := &t.slots[t.home(key)]
		if e.binary.Load() != key.Binary || e.offset != key.Offset {
			if e = t.get(key); e == nil {
				return i, nil
			}
		}
		if e.Rule.flags > plain || e.Rule.Marks&stop != 0 {
			return i, e
		}
		r, words, n := &e.Rule, l.words, len(l.Frames)
		cfa := choose(r.flags&fromFP, l.Core.FP, l.Core.SP) + uint64(r.cfa)
		ra, fp := cfa-l.base+uint64(r.ra), cfa-l.base+uint64(r.fp)
		if ra >= uint64(len(words)) || fp >= uint64(len(words)) || cfa <= l.Core.SP || uint(n) >= uint(cap(l.Frames)) {
			return i, e
		}
		if r.flags&savesAlt != 0 {
			alt := cfa - l.base + uint64(r.alt)
			if alt >= uint64(len(words)) {
				return i, e
			}
			l.Core.AltFP = load(&words[alt]) & l.wordMask
		}
		l.Frames[:cap(l.Frames)][n] = e.ID
		l.Frames = l.Frames[:n+1]
		marked := l.MarkedAt
		if r.Marks != 0 {
			marked = n + 1
		}
		l.MarkedAt, l.Core.SP, l.Core.LR, l.Cache = marked, cfa, 0, 0
		l.Core.PC = load(&words[ra]) & l.wordMask
		l.Addr = l.Core.PC&l.Mask - l.Back
		saved, kept := load(&words[fp])&l.wordMask, l.Core.FP
		if r.flags&savesFP != 0 {
			kept = saved
		}
		l.Core.FP = kept
		if i++; i == len(lanes) {
			i = 0
		}
	}
}

// Run is RunLanes for one walk, from a frame whose PC is a return address. It appends to ids, as far as they have room.
func (c *Cache) Run(ids []uint32, core *frame.Core, stack *frame.Stack, in *Region, mask, back uint64) []uint32 {
	l := Lane{Core: *core, Addr: core.PC&mask - back, Mask: mask, Back: back, Region: *in, Frames: ids}
	l.SetStack(stack)
	RunLanes(&[2]*Cache{c, c}, []*Lane{&l}, 0, 0)
	*core = l.Core
	return l.Frames
}

// load reads the 8 bytes from an element of Lane.words on. Slicing would check their bounds again.
func load(p *byte) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Pointer(p))[:]) }

// choose returns a if bit is 1, and b if it is 0. The compiler would branch
// here, and whether a function has a frame pointer is hard to predict.
func choose(bit uint16, a, b uint64) uint64 { return b ^ (a^b)&-uint64(bit) }
