package arch_test

import (
	"debug/elf"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

var builds = []struct {
	arch          frame.Arch
	triple, flags string
}{
	{frame.AMD64, "x86_64-linux-gnu", "-O2"},
	{frame.AMD64, "x86_64-linux-gnu", "-Os -fno-omit-frame-pointer -fcf-protection"},
	{frame.I386, "i686-linux-gnu", "-O2"},
	{frame.I386, "i686-linux-gnu", "-Os -fno-omit-frame-pointer"},
	{frame.ARM64, "aarch64-linux-gnu", "-O2 -mbranch-protection=standard"},
	{frame.ARM64, "aarch64-linux-gnu", "-Os -fomit-frame-pointer"},
	{frame.ARM, "arm-linux-gnueabihf", "-O2 -mthumb"},
	{frame.ARM, "arm-linux-gnueabihf", "-Os -mthumb"},
	{frame.ARM, "arm-linux-gnueabihf", "-O2 -marm -fno-omit-frame-pointer"},
	{frame.ARM, "arm-linux-gnueabihf", "-Os -marm"},
	{frame.ARM, "arm-linux-gnueabihf", "-O2 -marm -fno-omit-frame-pointer -mapcs-frame"},
	{frame.RISCV64, "riscv64-linux-gnu", "-O2 -fasynchronous-unwind-tables"},
	{frame.RISCV64, "riscv64-linux-gnu", "-O2 -fasynchronous-unwind-tables -fno-omit-frame-pointer -mno-relax -march=rv64g"},
	{frame.RISCV64, "riscv64-linux-gnu", "-Os -fasynchronous-unwind-tables -msave-restore"},
	{frame.RISCV64, "riscv64-linux-gnu", "-Os -fasynchronous-unwind-tables -fno-omit-frame-pointer"},
}

// awkward has what call trees lack: a switch, large frames, saved floating-point
// registers, variable arguments, tail calls, and calls that never return.
const awkward = `
#include <stdarg.h>
word other(word), (*pointer)(word);
double real(double);
word choose(word x) {
	switch (other(x)) {
	case 0: x += other(3); break;
	case 1: x *= other(5); break;
	case 2: return other(x);
	case 3: x -= other(7); break;
	case 4: abort();
	case 5: x ^= other(9); break;
	}
	return x + 1;
}
word large(word x) { char b[5000]; OPAQUE(b); return other(x) + b[x]; }
word huge(word x) { char b[70000]; OPAQUE(b); return other(x) + b[x]; }
double floats(double a, double b) { return real(a) * a + real(b) * b; }
word variable(int n, ...) { va_list l; va_start(l, n); while (n--) other(va_arg(l, word)); va_end(l); return 0; }
word tail(word x) { return pointer(other(x)); }
word checked(word x) { if (other(x) > 5) abort(); return x; }
`

// GCC's CFI describes every instruction, so whatever stepping proves must agree with it.
func TestSteppingAgreesWithGCC(t *testing.T) {
	tree := calltree.Generate(calltree.Options{Seed: 1, Functions: 40, Depth: 6, Plain: true}).Tree
	for _, b := range builds {
		t.Run(b.triple+" "+b.flags, func(t *testing.T) {
			t.Parallel()
			source := tree
			if !strings.Contains(b.flags, "apcs") { // there GCC's CFI is a word off at tail calls and with variable arguments
				source += awkward
			}
			flags := append(strings.Fields(b.flags), "-g", "-fPIC", "-shared", "-nostartfiles", "-fno-reorder-blocks-and-partition")
			path := testenv.Compile(t, b.triple+"-gcc", source, testenv.Temp(t, "code.so"), flags...)
			lib := open(t, b.arch, path)
			var all, forward, fromEntry int
			previous := ""
			for _, in := range disassemble(t, b.triple, path) {
				// GCC describes a large ARM frame as released only after the last of its additions.
				stale := b.arch == frame.ARM && strings.HasPrefix(previous, "add") && strings.Contains(previous, "\tsp, sp") &&
					strings.HasPrefix(in.text, "add\tsp")
				// It describes the frame as gone at the jump to -msave-restore's epilogue.
				stale = stale || strings.Contains(in.text, "<__riscv_restore_")
				previous = in.text
				var want, got dwarfunwind.Row
				fde, ok := lib.table.Find(in.addr)
				if stale || !ok || fde.Row(in.addr, &want) != nil {
					continue
				}
				if want.RA != lib.code.Arch.ABI().LR && b.arch == frame.RISCV64 {
					break // libgcc's routines come last, with tables that are not exact
				}
				all++
				mode := lib.modes[fde.Start]
				if lib.code.Forward(insn.Query{PC: in.addr | mode, End: fde.End}, &got) {
					forward++
					compare(t, "Forward", in, b.arch.ABI(), &got, &want)
				}
				if built, ok := lib.code.FromEntry(fde.Start|mode, fde.End, in.addr|mode); ok {
					fromEntry++
					compare(t, "FromEntry", in, b.arch.ABI(), &built.Row, &want)
				}
				if built, ok := lib.code.FromPush(in.next | mode); ok && in.isCall() {
					compare(t, "FromPush", in, b.arch.ABI(), &built.Row, &want)
				}
				if call, ok := lib.code.CallBefore(in.next | mode); in.isCall() && (!ok || call.Kind != insn.Call) {
					t.Errorf("CallBefore misses %x: %s", in.addr, in.text)
				}
			}
			t.Logf("%d instructions: Forward proves %d, FromEntry %d", all, forward, fromEntry)
			if all < 500 || 100*min(forward, fromEntry) < 95*all {
				t.Error("too few were proved")
			}
		})
	}
}

// compare checks the frame's size, and where the return address and the frame pointers lie. Rows
// with different base registers can both be right, and a register that is saved but unchanged is in two places.
func compare(t *testing.T, method string, in instruction, abi *frame.ABI, got, want *dwarfunwind.Row) {
	t.Helper()
	agree := got.CFA.How != want.CFA.How || got.CFA.Reg != want.CFA.Reg || got.CFA == want.CFA
	for _, reg := range []uint8{want.RA, abi.FP, abi.AltFP} {
		g, w := got.Reg(reg), want.Reg(reg)
		if g.How == dwarfunwind.AtReg && w.How == dwarfunwind.AtCFA && g.Reg == want.CFA.Reg { // APCS loads its CFA
			w = dwarfunwind.Loc{How: g.How, Reg: g.Reg, Offset: want.CFA.Offset + w.Offset}
		}
		agree = agree && (g == w || g.How != w.How && (reg != want.RA || abi.LR != frame.NoReg))
	}
	if !agree {
		t.Errorf("%x: %s: %s gives %s, want %s", in.addr, in.text, method, got.Format(abi), want.Format(abi))
	}
}

type library struct {
	code  insn.Code
	table *dwarfunwind.Table
	modes map[uint64]uint64 // the Thumb bit of each function
}

func open(t *testing.T, a frame.Arch, path string) library {
	t.Helper()
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	plt := f.Section(".plt")
	isStub := func(addr uint64) bool { return addr >= plt.Addr && addr < f.Section(".text").Addr }
	lib := library{modes: map[uint64]uint64{}, code: arch.Of(a).Code(f.From, isStub)}
	if a != frame.ARM {
		s := f.Section(".eh_frame")
		lib.table = dwarfunwind.NewEHFrame(a, dwarfunwind.EHFrame{Frames: dwarfunwind.Section{Data: s.Data(), Addr: s.Addr}})
		return lib
	}
	lib.table = dwarfunwind.NewDebugFrame(a, f.Section(".debug_frame").Data())
	std, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer std.Close()
	symbols, err := std.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			lib.modes[s.Value&^1] = s.Value & 1
		}
	}
	return lib
}

type instruction struct {
	addr, next  uint64
	bytes, text string
}

var (
	listed   = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$`)
	neverRun = regexp.MustCompile(`^\.|nop|^xchg +%ax,%ax|^lea +0x0\(%e[sd]i.*%e[sd]i$`) // data and padding
	calls    = regexp.MustCompile(`^(call|bl|blx|blr|jal|jalr)\s`)
)

func (in instruction) isCall() bool { return calls.MatchString(in.text) }

func disassemble(t *testing.T, triple, path string) (list []instruction) {
	t.Helper()
	for _, m := range listed.FindAllStringSubmatch(testenv.Run(t, triple+"-objdump", "-dw", "-j", ".text", path), -1) {
		addr, err := strconv.ParseUint(m[1], 16, 64)
		if err != nil {
			t.Fatal(err)
		}
		if size := len(strings.ReplaceAll(m[2], " ", "")) / 2; !neverRun.MatchString(m[3]) {
			list = append(list, instruction{addr, addr + uint64(size), m[2], m[3]})
		}
	}
	return list
}
