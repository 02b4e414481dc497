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

// Run is the hot loop. From a frame whose PC is a return address, it takes steps for as long as they are plain: in
// the region, in the cache, inside the copy, and with no Marks. It appends the ID of each frame that it leaves, as
// far as ids has room. A frame is looked up at (PC & mask) - back. Whatever stops it is for Rule.Step or Row.Step.
func (c *Cache) Run(ids []uint32, core *frame.Core, stack *frame.Stack, in *Region, mask, back uint64) []uint32 {
	// This is Get and Step with no call, and no branch that depends on a plain rule.
	// Each step waits for the one before, so SP and FP are kept as offsets in the copy, ready for use.
	var (
		t        = c.current()
		words    = stack.Data[:max(len(stack.Data)-7, 0)] // the places from which 8 bytes can be read
		wordMask = ^uint64(0) >> (uint(64-8*stack.WordSize) & 63)
		pc       = core.PC
		sp       = core.SP - stack.Base
		fp       = core.FP - stack.Base
		room     = ids[:cap(ids)]
		n        = len(ids)
	)
	if sp >= uint64(len(words)) {
		return ids
	}
	for ; uint(n) < uint(len(room)); n++ {
		addr := pc&mask - back
		if addr-in.Start >= in.Size {
			break
		}
		e := t.get(Key{in.Binary, addr + in.Bias})
		if e == nil || e.Rule.flags > plain || e.Rule.Marks != 0 {
			break
		}
		r := &e.Rule
		cfa := choose(r.flags&fromFP, fp, sp) + uint64(r.cfa)
		raSlot, fpSlot := cfa+uint64(r.ra), cfa+uint64(r.fp)
		if raSlot >= uint64(len(words)) || fpSlot >= uint64(len(words)) || int64(cfa) <= int64(sp) {
			break
		}
		if r.flags&savesAlt != 0 {
			altSlot := cfa + uint64(r.alt)
			if altSlot >= uint64(len(words)) {
				break
			}
			core.AltFP = load(&words[altSlot]) & wordMask
		}
		room[n] = e.ID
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

// load reads the 8 bytes from p on. Slicing would check their bounds again.
func load(p *byte) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Pointer(p))[:]) }

// choose returns a if bit is 1, and b if it is 0. The compiler would branch
// here, and whether a function has a frame pointer is hard to predict.
func choose(bit uint16, a, b uint64) uint64 { return b ^ (a^b)&-uint64(bit) }
