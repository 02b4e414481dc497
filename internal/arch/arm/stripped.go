package arm

import (
	"encoding/binary"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// fromPush is FromEntry for code whose functions' bounds are unknown.
// It starts at the nearest push of the link register before the return address ra.
func fromPush(c *insn.Code, ra uint64) (insn.Frame, bool) {
	const farthest = 8 << 10
	call, ok := c.CallBefore(ra)
	if !ok {
		return insn.Frame{}, false
	}
	unit := 4 - 2*(ra&1)
	for at := call.Addr; call.Addr-at < farthest; at -= unit {
		m := c.Start(at)
		m.Step()
		if _, saves := m.Saved(regLR); !saves || !growsStack(c, at) {
			continue
		}
		// Variable arguments are pushed first. It is not safe to read backwards for them.
		for before := unit; before <= 12; before += unit {
			if growsStack(c, at-before) {
				return insn.Frame{}, false
			}
		}
		return c.FromEntry(at, ra+farthest, call.Addr)
	}
	return insn.Frame{}, false
}

func growsStack(c *insn.Code, pc uint64) bool {
	m := c.Start(pc)
	m.Step()
	sp, known := m.FromSP(m.ABI.SP)
	return known && sp < 0
}

// guessMode adds the Thumb bit to the address of an instruction if
// the code around it looks like Thumb. It is for where no symbol tells.
func guessMode(c *insn.Code, addr uint64) uint64 {
	const window = 16 // words each way; the nearer count more
	score := 0
	for i := -window; i <= window && addr&3 == 0; i++ {
		if code := c.Read(addr + uint64(4*i)); len(code) >= 4 {
			score += (window + 1 - max(i, -i)) * looksARM(binary.LittleEndian.Uint32(code))
		}
	}
	if score > 0 {
		return addr
	}
	return addr | 1
}

// looksARM is positive for a word that is commoner in ARM code than in Thumb code.
func looksARM(word uint32) int {
	switch {
	case word>>28 == insn.Always:
		return 3
	case word&0xff10000d == 0xf400000d, word&0xff70f000 == 0xf550f000: // vld1 and vst1, pld
		return 3
	case word&0x0e000000 == 0x0a000000: // a branch, with any condition
		return 0
	}
	return -2
}
