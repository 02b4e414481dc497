package insn

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/perfunwind/perfunwind/frame"
)

// VariesInLength reports whether instructions differ so much in length that most addresses start none.
func (c *Code) VariesInLength() bool { return c.Arch == frame.AMD64 || c.Arch == frame.I386 }

// StartsInstruction reports whether addr starts an instruction of the x86 code that begins at
// start. That is not known if it lies far in, or after something that the decoder may misread.
func (c *Code) StartsInstruction(start, addr uint64) (starts, known bool) {
	const (
		farthest = 4096
		lock     = 0xf0
	)
	code, want := c.Read(start), addr-start
	if want > farthest || want >= uint64(len(code)) {
		return false, false
	}
	at := uint64(0)
	for at < want {
		rest := code[at:min(at+15, uint64(len(code)))]
		if bytes.HasPrefix(rest, []byte("\xf3\x0f\x1e")) { // endbr
			at += 4
			continue
		}
		if rest[0] == lock { // glibc jumps past it while there is one thread
			at++
			continue
		}
		in, err := x86asm.Decode(rest, 8*c.Arch.ABI().WordSize)
		if isVector := rest[0] == 0xc4 || rest[0] == 0xc5 || rest[0] == 0x62; err != nil || in.Op == 0 || isVector {
			return false, false
		}
		at += uint64(in.Len)
	}
	return at == want, true
}
