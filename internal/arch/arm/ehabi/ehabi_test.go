package ehabi

import (
	"encoding/binary"
	"errors"
	"os"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

const cross = "arm-linux-gnueabihf-"

var abi = frame.ARM.ABI()

func open(t *testing.T, path string) (*elffile.File, *Table) {
	t.Helper()
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	s := f.Section(".ARM.exidx")
	return f, New(dwarfunwind.Section{Data: s.Data(), Addr: s.Addr}, f.From)
}

// assemble links one function with the given unwind directives. It is the entry point.
func assemble(t *testing.T, directives string) string {
	t.Helper()
	path := testenv.Temp(t, "f")
	source := `.global _start; .type _start, %function; _start: .fnstart; ` + directives + `; nop; nop; .fnend
		.irp name, __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1, __aeabi_unwind_cpp_pr2, __gxx_personality_v0
		.global \name; .type \name, %function; \name: .fnstart; .cantunwind; nop; .fnend
		.endr
	`
	if err := os.WriteFile(path+".s", []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, cross+"as", path+".s", "-o", path+".o")
	testenv.Run(t, cross+"ld", path+".o", "-o", path)
	return path
}

func TestOpcodes(t *testing.T) {
	const raw = ".unwind_raw 0, "
	for _, c := range []struct {
		name, directives, want string
		err                    error
	}{
		{name: "leaf", want: "cfa=sp+0 lr=same"},
		{name: "push", directives: ".save {r4, r5, lr}; .pad #8", want: "cfa=sp+20 r4=[cfa-12] r5=[cfa-8] lr=[cfa-4]"},
		{name: "push without lr", directives: ".save {r4}", want: "cfa=sp+4 r4=[cfa-4] lr=same"},
		{name: "varargs", directives: ".save {r1, r3}; .save {r7, lr}", want: "cfa=sp+16 r1=[cfa-8] r3=[cfa-4] r7=[cfa-16] lr=[cfa-12]"},
		{name: "frame pointer", directives: ".save {fp, lr}; .setfp fp, sp, #4; .pad #64", want: "cfa=r11+4 r11=[cfa-8] lr=[cfa-4]"},
		{name: "large frame", directives: ".save {lr}; .pad #100000", want: "cfa=sp+100004 lr=[cfa-4]"},
		{name: "pc", directives: ".save {r4, pc}", want: "cfa=sp+8 r4=[cfa-8] pc=[cfa-4]"},
		{name: "sp", directives: ".save {fp, sp, lr}", want: "cfa=[sp+4] r11=[sp+0] lr=[sp+8]"},
		{name: "signal", directives: ".save {sp, lr, pc}; .pad #32", want: "cfa=[sp+32] lr=[sp+36] pc=[sp+40] (signal frame)"},
		{name: "realigned", directives: raw + "0x85, 0x00, 0x01, 0x9c", want: "cfa=[sp+0] r12=[sp+0] lr=[sp+4]"},
		{name: "two bases", directives: raw + "0x84, 0x00, 0x97", want: "cfa=r7+0 lr=[sp+0]"},
		{name: "model 1", directives: ".personalityindex 1; .save {lr}", want: "cfa=sp+4 lr=[cfa-4]"},
		{name: "model 2", directives: ".personalityindex 2; " + raw + "1, 2, 3, 4, 5, 6, 7", want: "cfa=sp+140 lr=same"},
		{name: "GNU", directives: ".personality __gxx_personality_v0; " + raw + "1, 2, 3, 0x84, 0", want: "cfa=sp+40 lr=[cfa-4]"},
		{name: "FSTMFDX range", directives: raw + "0xb3, 0x12", want: "cfa=sp+28 lr=same"},
		{name: "FSTMFDX from D8", directives: raw + "0xb9", want: "cfa=sp+20 lr=same"},
		{name: "VPUSH range", directives: raw + "0xc9, 0x39", want: "cfa=sp+80 lr=same"},
		{name: "VPUSH from D8", directives: raw + "0xd7", want: "cfa=sp+64 lr=same"},
		{name: "VPUSH high", directives: raw + "0xc8, 0x21", want: "cfa=sp+16 lr=same"},
		{name: "wR range", directives: raw + "0xc6, 0x12", want: "cfa=sp+24 lr=same"},
		{name: "wR from 10", directives: raw + "0xc5", want: "cfa=sp+48 lr=same"},
		{name: "wCGR", directives: raw + "0xc7, 0x0d", want: "cfa=sp+12 lr=same"},
		{name: "authentication", directives: raw + "0xb4, 0xb5", want: "cfa=sp+4 lr=same"},
		{name: "early finish", directives: raw + "0x01, 0xb0, 0xff", want: "cfa=sp+8 lr=same"},

		{name: "cannot unwind", directives: ".cantunwind", want: "not found"},
		{name: "refuse", directives: raw + "0x01, 0x80, 0x00", want: "not found"},
		{name: "vsp from sp", directives: raw + "0x9d", err: errReserved},
		{name: "vsp from pc", directives: raw + "0x9f", err: errReserved},
		{name: "empty mask", directives: raw + "0xb1, 0x00", err: errReserved},
		{name: "wide mask", directives: raw + "0xc7, 0x10", err: errReserved},
		{name: "spare b6", directives: raw + "0xb6", err: errReserved},
		{name: "spare ca", directives: raw + "0xca", err: errReserved},
		{name: "spare d8", directives: raw + "0xd8", err: errReserved},
		{name: "no operand", directives: raw + "0x01, 0x01, 0x80", err: errTruncated},
		{name: "huge", directives: raw + "0xb2, 0xff, 0xff, 0xff, 0xff, 0x7f", err: errTooLarge},
		{name: "move after load", directives: raw + "0x82, 0x00, 0x01", err: errIndirect},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, table := open(t, assemble(t, c.directives))
			if _, ok := table.Find(f.Entry - 1); ok {
				t.Error("the address before the first function is covered")
			}
			got := "not found"
			if e, ok := table.Find(f.Entry + 7); ok {
				if e.Start != f.Entry || e.End != f.Entry+8 {
					t.Errorf("entry of %#x covers %#x-%#x", f.Entry, e.Start, e.End)
				}
				var row dwarfunwind.Row
				if err := e.Row(&row); !errors.Is(err, c.err) {
					t.Fatalf("got error %v, want %v", err, c.err)
				}
				got = row.Format(abi)
			}
			if c.err == nil && got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestLastEntryEndsWithItsSegment(t *testing.T) {
	index := []byte{0, 0xff, 0xff, 0x7f, 0xb0, 0xb0, 0xb0, 0x80} // for 256 bytes back
	table := New(dwarfunwind.Section{Data: index, Addr: 0x1100}, func(addr uint64) []byte { return make([]byte, 0x1020-addr) })
	for addr, want := range map[uint64]bool{0xfff: false, 0x1000: true, 0x101f: true, 0x1020: false} {
		if _, got := table.Find(addr); got != want {
			t.Errorf("Find(%#x) = %v", addr, got)
		}
	}
}

// FuzzTable takes its input for both the index and the memory it points to.
func FuzzTable(f *testing.F) {
	for _, words := range [][]uint32{{0, 0x8001a8b0}, {0, 4, 0x8101b10f, 0x9b408480}, {0, 4, 0, 0x01b2ff01, 0x8fffb0b0}} {
		data, _ := binary.Append(nil, binary.LittleEndian, words)
		f.Add(data, uint8(8), uint64(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, indexSize uint8, addr uint64) {
		table := New(dwarfunwind.Section{Data: data[:min(len(data), int(indexSize))]}, func(addr uint64) []byte {
			c := cursor.At(data, addr)
			return c.Rest()
		})
		e, ok := table.Find(addr)
		if ok && (addr < e.Start || addr >= e.End) {
			t.Fatalf("entry of %#x covers %#x-%#x", addr, e.Start, e.End)
		}
		var row dwarfunwind.Row
		if ok && e.Row(&row) == nil && row.CFA.How != dwarfunwind.IsReg && row.CFA.How != dwarfunwind.AtReg {
			t.Fatalf("row is %s", row.Format(abi))
		}
	})
}
