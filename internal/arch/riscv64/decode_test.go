package riscv64

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

func codeOf(data string) insn.Code {
	return CPU.Code(func(addr uint64) []byte { return []byte(data[min(addr, uint64(len(data))):]) }, nil)
}

func TestFarCallIsDirect(t *testing.T) {
	code := codeOf("\x97\x00\x00\x00" + "\xe7\x80\xa0\x00" + "\x01\x00" + "\x82\x80") // auipc ra, 0; jalr 10(ra); nop; ret
	if call, ok := code.CallBefore(8); !ok || call.Indirect || call.Target != 10 {
		t.Errorf("got %+v, %v; want a call of 10", call, ok)
	}
}

func TestSaveRoutineUnwindsToItsCall(t *testing.T) {
	code := codeOf("\x41\x11" + "\x22\xe0" + "\x06\xe4" + "\x82\x82") // addi sp, sp, -16; sd s0, 0(sp); sd ra, 8(sp); jr t0
	for pc, want := range map[uint64]string{0: "cfa=sp+0 pc=t0-4", 2: "cfa=sp+16 pc=t0-4", 4: "cfa=sp+16 pc=t0-4", 6: "cfa=sp+0 pc=t0+0"} {
		var row dwarfunwind.Row
		ok := code.Forward(insn.Query{PC: pc}, &row)
		if got := row.Format(CPU.ABI); !ok || got != want+" (signal frame)" {
			t.Errorf("at %d: got %s, %v; want %s", pc, got, ok, want)
		}
	}
}

// GCC may set the frame pointer before it saves ra, whose slot then still holds an earlier call's.
func TestRAIsNotReadBeforeItIsSaved(t *testing.T) {
	code := codeOf("\x41\x11" + "\x22\xe0" + "\x00\x08" + // addi sp, sp, -16; sd s0, 0(sp); addi s0, sp, 16
		"\x06\xe4" + "\x13\x01\x04\xff" + // sd ra, 8(sp); addi sp, s0, -16
		"\xa2\x60" + "\x02\x64" + "\x41\x01" + "\x82\x80") // ld ra, 8(sp); ld s0, 0(sp); addi sp, sp, 16; ret
	var row dwarfunwind.Row
	ok := code.Forward(insn.Query{PC: 6}, &row)
	if got, want := row.Format(CPU.ABI), "cfa=sp+16 ra=same s0=[cfa-16]"; !ok || got != want {
		t.Errorf("got %s, %v; want %s", got, ok, want)
	}
}
