package arm

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

func TestForwardEntersASwitchWithNoDefault(t *testing.T) {
	for _, c := range []struct {
		name, code string
		mode       uint64
	}{
		{"tbb [pc, r0]; table; udf; pop {r4, pc}", "\xdf\xe8\x00\xf0\x02\x01\x00\xde\x10\xbd", 1},
		{"tbh [pc, r0]; table; udf; pop {r4, pc}", "\xdf\xe8\x10\xf0\x02\x00\x00\xde\x10\xbd", 1},
		{"add pc, pc, r0, lsl 2; udf; pop {r4, pc}", "\x00\xf1\x8f\xe0\xf0\x00\xf0\xe7\x10\x80\xbd\xe8", 0},
	} {
		var row dwarfunwind.Row
		ok := codeOf(c.code).Forward(insn.Query{PC: base | c.mode}, &row)
		if got, want := row.Format(frame.ARM.ABI()), "cfa=sp+8 r4=[cfa-8] lr=[cfa-4]"; !ok || got != want {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, ok, want)
		}
	}
}

func TestAtSwitchTellsADispatchFromATailCall(t *testing.T) {
	const (
		dispatch = "\x10\xb5\x82\xb0\x18\x47"         // push {r4, lr}; sub sp, 8; bx r3
		tailCall = "\x10\xb5\xbd\xe8\x10\x40\x18\x47" // push {r4, lr}; pop {r4, lr}; bx r3
	)
	built, ok := codeOf(dispatch).AtSwitch(base|1, base+uint64(len(dispatch)))
	if got, want := built.Row.Format(frame.ARM.ABI()), "cfa=sp+16 r4=[cfa-8] lr=[cfa-4]"; !ok || got != want {
		t.Errorf("got %s, %v; want %s", got, ok, want)
	}
	if _, ok := codeOf(tailCall).AtSwitch(base|1, base+uint64(len(tailCall))); ok {
		t.Error("a tail call was taken for a switch")
	}
}

const base = 0x1000

func codeOf(data string) *insn.Code {
	code := CPU.Code(func(addr uint64) []byte { return []byte(data[min(addr-base, uint64(len(data))):]) }, nil)
	return &code
}
