package arch_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
)

const base = 0x1000

func codeOf(a frame.Arch, data []byte) *insn.Code {
	code := arch.Of(a).Code(func(addr uint64) []byte {
		if addr-base >= uint64(len(data)) {
			return nil
		}
		return data[addr-base:]
	}, nil)
	return &code
}

// Any bytes can be taken for code, as any architecture's and from any address.
func FuzzDecoders(f *testing.F) {
	f.Add([]byte("\x55\x48\x89\xe5\xe8\x00\x00\x00\x00\x5d\xc3"), uint8(4))
	f.Add([]byte("\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"), uint8(8))
	f.Add([]byte("\x10\xb5\x08\xbf\x10\xbd\xdf\xe8\x00\xf0\x01\x02\x10\xbd"), uint8(5))
	f.Add([]byte("\x00\x48\x2d\xe9\x04\xb0\x8d\xe2\x00\x88\xbd\xe8"), uint8(4))
	f.Add([]byte("\x41\x11\x06\xe4\xef\x02\x60\x00\x82\x80\x82\x82"), uint8(4))
	f.Fuzz(func(t *testing.T, data []byte, offset uint8) {
		pc, end := base+uint64(offset), base+uint64(len(data))
		for a := range frame.NumArchs {
			code := codeOf(a, data)
			var row dwarfunwind.Row
			for _, afterCall := range []bool{false, true} {
				if code.Forward(insn.Query{PC: pc, AfterCall: afterCall}, &row) && row.Reg(row.RA).How == dwarfunwind.Undefined {
					t.Errorf("%v: a proved frame passes for a root", a)
				}
			}
			code.FromEntry(base|pc&1, end, pc)
			code.Prologue(pc, end)
			code.AtSwitch(pc, end)
			code.FromPush(pc)
			code.GuessMode(pc)
			code.Sigreturn(pc, &row)
			code.Stubs(pc, end, 0)
			code.InStub(pc)
			if call, ok := code.CallBefore(pc); ok && call.Next != pc {
				t.Errorf("%v: the call before %x ends at %x", a, pc, call.Next)
			}
			for transfer := range code.Transfers(pc, end) {
				if transfer.Next <= transfer.Addr {
					t.Fatalf("%v: no progress at %x", a, transfer.Addr)
				}
			}
		}
	})
}
