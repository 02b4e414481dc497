package jit

import (
	"encoding/hex"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// pythonRecord is the body of CPython 3.13.0's record for: sub $8,%rsp; call *%rcx; add $8,%rsp; ret.
var pythonRecord, _ = hex.DecodeString("440000000000000014000000000000005000000000000000" +
	"1400000000000000017a5200017810011b0c070890010000" + "140000001c000000d0ffffff0b00000000440e10460e0800" +
	"011b033bccffffff01000000c0ffffffe8ffffff00000000")

func TestUnwindingRecord(t *testing.T) {
	d := parse(t, header(0, 0), record(codeUnwinding, 1, pythonRecord),
		load(2, 1, 0x1000, 11, "f"), load(3, 2, 0x2000, 11, "without"), move(4, 1, 0x1000, 0x3000, 11))
	var row dwarfunwind.Row
	for _, c := range []*Code{d.Code(0), d.Code(2)} {
		for offset, want := range map[uint64]int32{0: 8, 3: 8, 4: 16, 9: 16, 10: 8} {
			if !c.Row(frame.AMD64, c.Start+offset, &row) || row.CFA.Offset != want {
				t.Errorf("%#x+%d has the CFA %+v, want SP+%d", c.Start, offset, row.CFA, want)
			}
		}
	}
	if d.Code(0).Row(frame.AMD64, 0x100b, &row) || d.Code(1).Row(frame.AMD64, 0x2000, &row) {
		t.Error("a record describes code that is not its own")
	}
}

func FuzzUnwindingRecord(f *testing.F) {
	f.Add(pythonRecord, uint8(6))
	f.Fuzz(func(t *testing.T, body []byte, offset uint8) {
		d := parse(t, header(0, 0), record(codeUnwinding, 1, body), load(2, 1, 0x1000, 11, "f"))
		if nameAt(d, 0x1000, 2) != "f" {
			t.Fatal("the record cost its code the name")
		}
		var row dwarfunwind.Row
		if d.Code(0).Row(frame.AMD64, 0x1000+uint64(offset), &row) {
			row.Rule(frame.AMD64.ABI())
		}
	})
}

func TestOtherRuntimesNames(t *testing.T) {
	for raw, want := range map[string]string{
		"Ljava/lang/String;indexOf(II)I": "int java.lang.String.indexOf(int, int)",
		"La/B$C;<init>([[JLa/D;)V":       "void a.B$C.<init>(long[][], a.D)",
		"La/B;f()[La/B;":                 "a.B[] a.B.f()",
		"La/B;f(Q)V":                     "La/B;f(Q)V",
		"La/B;::f":                       "La/B;::f",
		"int64 [App] A::F(int32[])[OptimizedTier1OSR]": "int64 [App] A::F(int32[])",
		"py::f:/a (copy)[1]/b.py":                      "py::f:/a (copy)[1]/b.py",
		"erts_beamasm:normal_exit/0-CodeInfoPrologue":  "erts_beamasm:normal_exit/0",
	} {
		if got := Name(raw); got != want {
			t.Errorf("Name(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestRuntimeOf(t *testing.T) {
	for file, want := range map[string]Runtime{
		"php-fpm8.2": PHP, "libruby-3.1.so.3.1": Ruby, "beam.smp": Erlang, "libpython3.12.so.1.0": Python, "libcoreclr.so": DotNet,
		"libjulia-internal.so.1": Julia, "libluajit-5.1.so.2": LuaJIT, "libnode.so.108": Node, "node_exporter": UnknownRuntime,
	} {
		if got := RuntimeOf(file); got != want {
			t.Errorf("RuntimeOf(%q) = %d, want %d", file, got, want)
		}
	}
}
