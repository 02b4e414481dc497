package x86

import (
	"bytes"
	"encoding/binary"

	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

// references finds the functions that code calls or takes the address of. It goes by bytes, which is a hundred
// times quicker than decoding: few operands look like an opcode and then the address of a function's start.
func references(code []byte, base uint64) map[uint64]insn.Reference {
	found := map[uint64]insn.Reference{}
	for i := 2; i+5 <= len(code); i++ {
		operand := uint64(int32(binary.LittleEndian.Uint32(code[i+1:])))
		at, how := uint64(i+5)+operand, insn.Named
		switch op := code[i]; {
		case op == 0xe8 && operand != 0:
			how = insn.Called
		case op&0xc7 == 5 && code[i-1] == 0x8d && code[i-2]&0xfb == 0x48: // lea from the PC
		case op == 0x68, op&0xf8 == 0xb8: // push or mov of a constant
			if base < lowestFixedAddress {
				continue
			}
			at = operand - base
		default:
			continue
		}
		if at < uint64(len(code)) && mayStartFunction(code[:at], base+at) {
			found[base+at] = max(found[base+at], how)
		}
	}
	return found
}

// lowestFixedAddress is where linkers put programs that cannot move. Only those have addresses as constants.
const lowestFixedAddress = 0x200000

// mayStartFunction reports whether an address is aligned as functions are, or follows what ends one.
func mayStartFunction(before []byte, addr uint64) bool {
	n := len(before)
	if addr%16 == 0 || n < 5 {
		return true
	}
	return before[n-1] == 0xc3 || before[n-1] == 0x90 || before[n-1] == 0xcc || // ret, nop, int3
		before[n-5]&0xfe == 0xe8 || before[n-2] == 0xeb || before[n-2] == 0xff // call, jmp
}

// findTransfers yields what looks like a call or a long jump, to an address or through a slot that the PC locates.
func findTransfers(code []byte, base uint64, yield func(insn.Transfer)) {
	for _, form := range []struct {
		opcode   string
		kind     insn.Kind
		indirect bool
	}{{"\xe8", insn.Call, false}, {"\xe9", insn.Jump, false}, {"\xff\x15", insn.Call, true}} {
		last := len(form.opcode) - 1
		for at := last; at < len(code); at++ {
			n := bytes.IndexByte(code[at:], form.opcode[last])
			at += n
			if n < 0 || at+5 > len(code) {
				break
			}
			if code[at-last] == form.opcode[0] {
				next := base + uint64(at+5)
				target := next + uint64(int32(binary.LittleEndian.Uint32(code[at+1:])))
				yield(insn.Transfer{Kind: form.kind, Addr: base + uint64(at-last), Next: next, Indirect: form.indirect, Target: target})
			}
		}
	}
}
