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

// A Trail is the steps that one goroutine has lately taken, by where on the stack it took them. A thread's next
// sample mostly has the same frames in the same places. A step that the trail foresees need not wait for its
// return address to be loaded and looked up: that is only compared.
type Trail struct {
	// Space stands for the mappings in force. The same number must always mean the same mappings.
	Space uint32
	// PastMark is set to the number of ids whenever one is appended for a frame with Marks.
	PastMark int
	// If Tracing, Cores gets the registers of each frame that is left, at the index of its ID. It must be long enough.
	Tracing bool
	Cores   []frame.Core

	passes uint8       // the Marks that do not stop a run
	steps  []trailStep // a power of 2
}

// NewTrail returns an empty trail that passes some Marks.
func NewTrail(passes uint8) Trail { return Trail{passes: passes, steps: make([]trailStep, 2048)} }

type trailStep struct {
	addr  uint64
	space uint32 // 1 more than the trail's, so that an empty step is in none
	id    uint32
	rule  Rule
}

// Run is the hot loop. From a frame whose PC is a return address, it takes steps for as long as they are plain: in
// the region, in the cache, inside the copy, and with no Marks. It appends the ID of each frame that it leaves, as
// far as ids has room. A frame is looked up at (PC & mask) - back. Whatever stops it is for Rule.Step or Row.Step.
func (c *Cache) Run(ids []uint32, core *frame.Core, stack *frame.Stack, in *Region, mask, back uint64) []uint32 {
	return c.Follow(&Trail{steps: make([]trailStep, 1)}, ids, core, stack, in, mask, back)
}

// Follow is Run with a trail, on which it can also leave the region.
func (c *Cache) Follow(trail *Trail, ids []uint32, core *frame.Core, stack *frame.Stack, in *Region, mask, back uint64) []uint32 {
	// This is Get and Step with no call.
	// Each step waits for the one before, so SP and FP are kept as offsets in the copy, ready for use.
	var (
		words    = stack.Data[:max(len(stack.Data)-7, 0)] // the places from which 8 bytes can be read
		wordMask = ^uint64(0) >> (uint(64-8*stack.WordSize) & 63)
		pc       = core.PC
		sp       = core.SP - stack.Base
		fp       = core.FP - stack.Base
		room     = ids[:cap(ids)]
		n        = len(ids)
		// Threads' stacks are aligned alike, and must not take each other's places on the trail.
		origin = stack.Base + (stack.Base>>21+uint64(trail.Space))*0x9e30
	)
	if sp >= uint64(len(words)) {
		return ids
	}
	for ; uint(n) < uint(len(room)); n++ {
		addr := pc&mask - back
		step := &trail.steps[(sp+origin)/16&uint64(len(trail.steps)-1)]
		r, id := &step.rule, step.id
		if step.addr != addr || step.space != trail.Space+1 {
			if addr-in.Start >= in.Size {
				break
			}
			e := c.current().get(Key{in.Binary, addr + in.Bias})
			if e == nil || e.Rule.flags > plain || e.Rule.Marks&^trail.passes != 0 {
				break
			}
			r, id = &e.Rule, e.ID
			step.addr = addr
			step.space = trail.Space + 1
			step.id = id
			step.rule = *r
		}
		cfa := sp + uint64(r.cfa)
		if r.flags&fromFP != 0 { // with choose, each step would wait for the load of FP
			cfa = fp + uint64(r.cfa)
		}
		raSlot, fpSlot := cfa+uint64(r.ra), cfa+uint64(r.fp)
		if raSlot >= uint64(len(words)) || fpSlot >= uint64(len(words)) || int64(cfa) <= int64(sp) {
			break
		}
		alt := core.AltFP
		if r.flags&savesAlt != 0 {
			altSlot := cfa + uint64(r.alt)
			if altSlot >= uint64(len(words)) {
				break
			}
			core.AltFP = load(&words[altSlot]) & wordMask
		}
		if trail.Tracing {
			trail.Cores[n] = frame.Core{PC: pc, SP: sp + stack.Base, FP: fp + stack.Base, AltFP: alt}
		}
		if r.Marks != 0 {
			trail.PastMark = n + 1
		}
		room[n] = id
		sp = cfa
		pc = load(&words[raSlot]) & wordMask
		fp = choose(r.flags&savesFP/savesFP, load(&words[fpSlot])&wordMask-stack.Base, fp)
	}
	if n > len(ids) {
		core.PC = pc
		core.SP = sp + stack.Base
		core.FP = fp + stack.Base
		core.LR = 0
	}
	return room[:n]
}

// RunChain is the hot loop for a chain of frame pointers that has been followed already. It appends the IDs of
// 8-byte return addresses for as long as they are in the region, in the cache and framed. last is the last one's entry.
func (c *Cache) RunChain(ids []uint32, returns []byte, in *Region, mask, back uint64) (_ []uint32, last *Entry) {
	t, region := c.current(), *in
	for ; len(returns) >= 8; returns = returns[8:] {
		addr := binary.LittleEndian.Uint64(returns)&mask - back
		if addr-region.Start >= region.Size {
			break
		}
		e := t.get(Key{region.Binary, addr + region.Bias})
		if e == nil || !e.Rule.IsFramed() {
			break
		}
		ids = append(ids, e.ID)
		last = e
	}
	return ids, last
}

// load reads the 8 bytes from p on. Slicing would check their bounds again.
func load(p *byte) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Pointer(p))[:]) }

// choose returns a if bit is 1, and b if it is 0. The compiler would branch
// here, and whether a function has a frame pointer is hard to predict.
func choose(bit uint16, a, b uint64) uint64 { return b ^ (a^b)&-uint64(bit) }
