package dwarfunwind

import (
	"encoding/binary"

	"github.com/perfunwind/perfunwind/frame"
)

// A Region is a mapping of a binary. An address in it, plus Bias, is a Key's Offset.
type Region struct {
	Start, Size, Bias uint64
	Binary            uint32
}

// Run takes steps from a frame whose PC is a return address, and appends each
// frame's ID, for as long as they are plain: in the region, in the cache, with
// no Marks, and inside the copy. It leaves core at the first frame that is not,
// or when ids is full. It looks up a return address as (address & mask) - back.
//
// It is Get and Step in one loop, with no branch that depends on the rule.
func (c *Cache) Run(ids []uint32, core *frame.Core, stack *frame.Stack, in *Region, mask, back uint64) []uint32 {
	t, data := c.table.Load(), stack.Data
	if t == nil || len(data) < 8 {
		return ids
	}
	var (
		last, word = uint64(len(data) - 8), ^uint64(0) >> (uint(64-8*stack.WordSize) & 63)
		start, n   = in.Start + back, len(ids)
		// sp and fp are offsets into the copy.
		pc, sp, fp = core.PC, core.SP - stack.Base, core.FP - stack.Base
	)
	for ids = ids[:cap(ids)]; n < len(ids) && pc&mask-start < in.Size; n++ {
		e := t.get(Key{in.Binary, pc&mask - back + in.Bias})
		if e == nil || e.Rule.flags > plain || e.Rule.Marks != 0 {
			break
		}
		r := &e.Rule
		cfa := choose(r.flags&fromFP, fp, sp) + uint64(r.cfa)
		raSlot, fpSlot := cfa+uint64(r.ra), cfa+uint64(r.fp)
		if raSlot > last || fpSlot > last || cfa <= sp || sp > last {
			break
		}
		if r.flags&savesAlt != 0 {
			slot := cfa + uint64(r.alt)
			if slot > last {
				break
			}
			core.AltFP = binary.LittleEndian.Uint64(data[slot:slot+8]) & word
		}
		fp = choose(r.flags/savesFP&1, binary.LittleEndian.Uint64(data[fpSlot:fpSlot+8])&word-stack.Base, fp)
		pc, sp, ids[n] = binary.LittleEndian.Uint64(data[raSlot:raSlot+8])&word, cfa, e.ID
	}
	if sp += stack.Base; sp != core.SP {
		core.PC, core.SP, core.FP, core.LR = pc, sp, fp+stack.Base, 0
	}
	return ids[:n]
}

// choose returns a if bit is 1, and b if it is 0. The compiler would branch
// here, and whether a function has a frame pointer is hard to predict.
func choose(bit uint16, a, b uint64) uint64 { return b ^ (a^b)&-uint64(bit) }
