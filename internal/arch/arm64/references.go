package arm64

import (
	"encoding/binary"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// findTransfers yields each B and BL.
func findTransfers(code []byte, base uint64, yield func(insn.Transfer)) {
	for at := 0; at+4 <= len(code); at += 4 {
		word := binary.LittleEndian.Uint32(code[at:])
		if word&0x7c000000 != 0x14000000 {
			continue
		}
		addr := base + uint64(at)
		t := insn.Transfer{Kind: insn.Jump, Addr: addr, Next: addr + 4, Target: addr + uint64(int32(word<<6)>>4)}
		if word>>31 != 0 {
			t.Kind = insn.Call
		}
		yield(t)
	}
}
