package arm64

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

func TestEpilogues(t *testing.T) {
	const ldp, addvl, ret = "\xfd\x7b\xc1\xa8", "\x3f\x50\x3f\x04", "\xc0\x03\x5f\xd6"
	for _, c := range []struct{ name, code, want string }{
		{"ldp x29, x30, [sp], 16; ret", ldp + ret, "cfa=sp+16 x29=[cfa-16] x30=[cfa-8]"},
		{"addvl sp, sp, 1; ret: the code does not give the size", addvl + ret, ""},
	} {
		code := CPU.Code(func(addr uint64) []byte { return []byte(c.code[min(addr, uint64(len(c.code))):]) }, nil)
		var row dwarfunwind.Row
		got := ""
		if code.Forward(insn.Query{}, &row) {
			got = row.Format(CPU.ABI)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
