package dwarfunwind

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// Each step is some directives, how many bytes they hold for, and the row that they make.
var directiveSteps = []struct {
	directives string
	length     uint64
	want       string
}{
	{"", 1, "cfa=rsp+8 rip=[cfa-8]"},
	// The lengths are on both sides of each advance opcode's reach.
	{".cfi_def_cfa_offset 16", 63, "cfa=rsp+16 rip=[cfa-8]"},
	{".cfi_offset rbp, -16", 64, "cfa=rsp+16 rbp=[cfa-16] rip=[cfa-8]"},
	{".cfi_def_cfa_register rbp", 255, "cfa=rbp+16 rbp=[cfa-16] rip=[cfa-8]"},
	{".cfi_remember_state; .cfi_def_cfa r10, 128", 256, "cfa=r10+128 rbp=[cfa-16] rip=[cfa-8]"},
	{".cfi_remember_state; .cfi_restore rbp", 65535, "cfa=r10+128 rip=[cfa-8]"},
	{".cfi_remember_state; .cfi_undefined rip", 65536, "cfa=r10+128 rip=undefined"},
	{".cfi_restore_state", 1, "cfa=r10+128 rip=[cfa-8]"},
	{".cfi_restore_state", 1, "cfa=r10+128 rbp=[cfa-16] rip=[cfa-8]"},
	{".cfi_restore_state", 1, "cfa=rbp+16 rbp=[cfa-16] rip=[cfa-8]"},
	{".cfi_same_value rbp; .cfi_register rip, rdi", 1, "cfa=rbp+16 rip=rdi+0"},
	{".cfi_restore rip; .cfi_def_cfa rsp, -8", 1, "cfa=rsp-8 rip=[cfa-8]"}, // def_cfa_sf
	{".cfi_def_cfa_offset -16", 1, "cfa=rsp-16 rip=[cfa-8]"},               // def_cfa_offset_sf
	{".cfi_def_cfa_offset 0x7fffffff", 1, "cfa=rsp+2147483647 rip=[cfa-8]"},
	{".cfi_def_cfa_offset 8; .cfi_offset rbx, 24", 1, "cfa=rsp+8 rbx=[cfa+24] rip=[cfa-8]"}, // offset_extended_sf
	{".cfi_val_offset rbx, -32", 1, "cfa=rsp+8 rbx=cfa-32 rip=[cfa-8]"},
	{".cfi_val_offset rbx, 32", 1, "cfa=rsp+8 rbx=cfa+32 rip=[cfa-8]"},  // val_offset_sf
	{".cfi_escape 0x05, 3, 2", 1, "cfa=rsp+8 rbx=[cfa-16] rip=[cfa-8]"}, // offset_extended
	{".cfi_escape 0x2f, 3, 2", 1, "cfa=rsp+8 rbx=[cfa+16] rip=[cfa-8]"}, // GNU_negative_offset_extended
	{".cfi_escape 0x06, 3", 1, "cfa=rsp+8 rip=[cfa-8]"},                 // restore_extended
	// Columns that unwinding has no use for, one of them rbx in its low byte.
	{".cfi_offset 33, -16; .cfi_offset 64, -24; .cfi_offset 259, -32; .cfi_restore 64", 1, "cfa=rsp+8 rip=[cfa-8]"},
	{".cfi_escape 0x00, 0x2e, 0x87, 0x07", 1, "cfa=rsp+8 rip=[cfa-8]"},       // nop, GNU_args_size
	{".cfi_escape 0x2d, 0x2c, 0x2b, 0x07, 0x10", 1, "cfa=rsp+8 rip=[cfa-8]"}, // arm64's signing states
	{".cfi_escape 0x10, 3, 2, 0x76, 0x78", 1, "cfa=rsp+8 rbx=[rbp-8] rip=[cfa-8]"},
	{".cfi_escape 0x10, 3, 3, 0x76, 0x78, 0x06", 1, "cfa=rsp+8 rbx=[expression] rip=[cfa-8]"},
	{".cfi_escape 0x16, 3, 2, 0x76, 0x78", 1, "cfa=rsp+8 rbx=rbp-8 rip=[cfa-8]"},
	{".cfi_escape 0x16, 3, 3, 0x76, 0x78, 0x06", 1, "cfa=rsp+8 rbx=[rbp-8] rip=[cfa-8]"},
	{".cfi_escape 0x16, 3, 1, 0x30", 1, "cfa=rsp+8 rbx=expression rip=[cfa-8]"},
	{".cfi_restore rbx; .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06", 1, "cfa=[rbp-8] rip=[cfa-8]"},
	{".cfi_def_cfa_offset 24", 1, "cfa=[rbp-8] rip=[cfa-8]"},
	{".cfi_def_cfa_register rsp", 1, "cfa=rsp+24 rip=[cfa-8]"},
	{".cfi_escape 0x0f, 4, 0x77, 0, 0x23, 8", 1, "cfa=expression rip=[cfa-8]"},
}

func TestDirectives(t *testing.T) {
	source := ".text\n.cfi_startproc\n"
	for _, step := range directiveSteps {
		source += fmt.Sprintf("%s\n.skip %d\n", step.directives, step.length)
	}
	source += ".cfi_endproc\n.cfi_startproc\n.cfi_signal_frame\nnop\n.cfi_endproc\n"
	library := testenv.Temp(t, "lib.so")
	writeFile(t, library+".s", ".cfi_sections .eh_frame, .debug_frame\n"+source)
	testenv.Run(t, "x86_64-linux-gnu-gcc", "-shared", "-nostdlib", "-Wl,-Ttext=0x10000", "-o", library, library+".s")

	for _, section := range []string{".eh_frame", ".debug_frame"} {
		for how, table := range tablesOf(t, library, section) {
			addr := uint64(0x10000)
			var want, got []string
			for _, step := range directiveSteps {
				for _, at := range []uint64{addr, addr + step.length - 1} {
					if got := rowAt(table, at); got != step.want {
						t.Errorf("%s: after %q, at %#x: %s, want %s", how, step.directives, at, got, step.want)
					}
				}
				want = append(want, fmt.Sprint(addr, step.want))
				addr += step.length
			}
			fde, _ := table.Find(0x10000)
			for from, row := range fde.Rows() {
				got = append(got, fmt.Sprint(from, row.Format(table.abi)))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: Rows gives\n%q, want\n%q", how, got, want)
			}
			if got := rowAt(table, addr); section == ".eh_frame" && got != entryRow+" (signal frame)" {
				t.Errorf("%s: the signal frame has %s", how, got)
			}
			if before, after := rowAt(table, 0xffff), rowAt(table, addr+1); before != noEntry || after != noEntry {
				t.Errorf("%s: outside the code: %s and %s", how, before, after)
			}
		}
	}
}

const (
	entryRow = "cfa=rsp+8 rip=[cfa-8]"
	noEntry  = "no entry"
	refused  = "refused"
)

func rowAt(table *Table, addr uint64) string {
	fde, ok := table.Find(addr)
	if !ok {
		return noEntry
	}
	var row Row
	if fde.Row(addr, &row) != nil {
		return refused
	}
	return row.Format(table.abi)
}

// These are programs that no assembler writes.
func TestOddPrograms(t *testing.T) {
	const pushed = "cfa=rsp+16 rip=[cfa-8]"
	for _, c := range []struct {
		name, program string
		at3, at4      string
	}{
		{"set_loc", "\x01\x04\x10\x00\x00\x00\x00\x00\x00\x0e\x10", entryRow, pushed},
		{"MIPS_advance_loc8", "\x1d\x04\x00\x00\x00\x00\x00\x00\x00\x0e\x10", entryRow, pushed},
		{"unknown opcode", "\x44\x17", entryRow, refused},
		{"missing operand", "\x44\x0e", entryRow, refused},
		{"block past the end", "\x44\x0f\x05\x30", entryRow, refused},
		{"nothing remembered", "\x44\x0b", entryRow, refused},
		{"offset of 2 GiB", "\x44\x0e\x80\x80\x80\x80\x08", entryRow, refused},
		{"states remembered", strings.Repeat("\x0a", 64) + "\x44\x0a", entryRow, refused},
	} {
		table := tableOf(plainCIE, pack(uint64(0x1000), uint64(0x10), c.program))
		if at3, at4 := rowAt(table, 0x1003), rowAt(table, 0x1004); at3 != c.at3 || at4 != c.at4 {
			t.Errorf("%s: %s, then %s; want %s, then %s", c.name, at3, at4, c.at3, c.at4)
		}
	}
}

func FuzzTable(f *testing.F) {
	program := "\x41\x0e\x10\x86\x02\x43\x0d\x06\x0a\x44\x0f\x03\x76\x78\x06\x10\x03\x01\x30\x41\x0b"
	header := pack("\x01\x1b\x03\x3b", int32(0), uint32(1), int32(0x1000), int32(framesAddr+8+len(plainCIE)))
	f.Add(ehFrame(plainCIE, pack(uint64(0x1000), uint64(0x10), program)), []byte(header), uint8(0), uint64(0x1008))
	f.Add(ehFrame(augmentedCIE("zRS", "\x03"), pack(uint32(0x1000), uint32(16), "\x00", program)), []byte{}, uint8(1), uint64(0x1004))
	f.Add([]byte(pack(uint32(4+len(plainCIE)), int32(-1), plainCIE, uint32(20+len(program)), uint32(0), uint64(0x1000), uint64(16), program)),
		[]byte{}, uint8(4), uint64(0x1008))
	f.Fuzz(func(t *testing.T, frames, header []byte, form uint8, addr uint64) {
		arch := frame.AMD64 + frame.Arch(form&3)
		table := NewEHFrame(arch, EHFrame{Frames: Section{frames, framesAddr}, Header: Section{Data: header}})
		if form&4 != 0 {
			table = NewDebugFrame(arch, frames)
		}
		fde, ok := table.Find(addr)
		if !ok {
			return
		}
		if addr < fde.Start || addr >= fde.End {
			t.Fatalf("Find(%#x) = %#x..%#x", addr, fde.Start, fde.End)
		}
		for _, row := range fde.Rows() {
			regs, stack := testFrame(arch)
			core, rule := regs.Core(arch.ABI()), row.Rule(arch.ABI())
			if sp := core.SP; rule.Step(&core, stack) == frame.Continue && core.SP < sp && !row.Signal {
				t.Fatalf("%s goes down the stack", row.Format(arch.ABI()))
			}
			row.Step(arch.ABI(), regs, stack)
			row.Format(arch.ABI())
		}
	})
}
