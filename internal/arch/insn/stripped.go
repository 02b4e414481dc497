package insn

import (
	"bytes"
	"encoding/binary"

	"github.com/perfunwind/perfunwind/frame"
)

// FromPush is FromEntry for 32-bit ARM code whose functions' bounds are unknown.
// It starts at the nearest push of the link register before the return address ra.
func (c *Code) FromPush(ra uint64) (Frame, bool) {
	const farthest = 8 << 10
	call, ok := c.CallBefore(ra)
	if c.Arch != frame.ARM || !ok {
		return Frame{}, false
	}
	unit := 4 - 2*(ra&1)
	for at := call.Addr; call.Addr-at < farthest; at -= unit {
		m := c.start(at)
		m.step()
		if _, saves := m.saved(armLR); !saves || !c.growsStack(at) {
			continue
		}
		// Variable arguments are pushed first. It is not safe to read backwards for them.
		for before := unit; before <= 12; before += unit {
			if c.growsStack(at - before) {
				return Frame{}, false
			}
		}
		return c.FromEntry(at, ra+farthest, call.Addr)
	}
	return Frame{}, false
}

func (c *Code) growsStack(pc uint64) bool {
	m := c.start(pc)
	m.step()
	sp, known := m.fromSP(m.abi.SP)
	return known && sp < 0
}

// exitCalls is "mov r7, #1; svc 0" in ARM, Thumb and Thumb-2.
var exitCalls = []string{"\x01\x70\xa0\xe3\x00\x00\x00\xef", "\x01\x27\x00\xdf", "\x4f\xf0\x01\x07\x00\xdf"}

// EndsThread reports whether 32-bit ARM code makes the exit system call at pc, as clone does once its function returns.
func (c *Code) EndsThread(pc uint64) bool {
	for _, exit := range exitCalls {
		if c.Arch == frame.ARM && bytes.HasPrefix(c.Read(pc&^1), []byte(exit)) {
			return true
		}
	}
	return false
}

// GuessMode adds the Thumb bit to the address of a 32-bit ARM instruction if
// the code around it looks like Thumb. It is for where no symbol tells.
func (c *Code) GuessMode(addr uint64) uint64 {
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
	case word>>28 == always:
		return 3
	case word&0xff10000d == 0xf400000d, word&0xff70f000 == 0xf550f000: // vld1 and vst1, pld
		return 3
	case word&0x0e000000 == 0x0a000000: // a branch, with any condition
		return 0
	}
	return -2
}
