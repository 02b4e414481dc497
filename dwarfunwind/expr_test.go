package dwarfunwind

import (
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
)

const stackBase = 0x7000_0000

// testFrame returns a frame whose register n holds 0x100*n, but for SP and FP, and whose stack's byte n holds n.
func testFrame(arch frame.Arch) (*frame.Regs, *frame.Stack) {
	abi, regs := arch.ABI(), new(frame.Regs)
	for reg := range uint8(len(abi.RegNames)) {
		regs.Set(reg, 0x100*uint64(reg))
	}
	regs.Set(abi.SP, stackBase)
	regs.Set(abi.FP, stackBase+32)
	stack := &frame.Stack{Base: stackBase, WordSize: abi.WordSize, Full: true}
	for i := range byte(128) {
		stack.Data = append(stack.Data, i)
	}
	return regs, stack
}

func evaluate(arch frame.Arch, expr string, cfa *uint64) (uint64, frame.End) {
	regs, stack := testFrame(arch)
	m := evaluator{abi: arch.ABI(), regs: regs, stack: stack}
	return m.evaluate([]byte(expr), cfa)
}

// The opcodes are spelled as numbers, from the DWARF 5 standard's table 7.9.
// The values hold at both word sizes, once cut to the word.
var expressions = []struct {
	name, expr string
	want       int64
}{
	{"lit0", "\x30", 0},
	{"lit31", "\x4f", 31},
	{"const1u", "\x08\xff", 255},
	{"const1s", "\x09\x80", -128},
	{"const2u", "\x0a\x00\x80", 1 << 15},
	{"const2s", "\x0b\x00\x80", -1 << 15},
	{"const4u", "\x0c\x00\x00\x00\x80", 1 << 31},
	{"const4s", "\x0d\x00\x00\x00\x80", -1 << 31},
	{"const8u", "\x0e\x01\x00\x00\x00\x00\x00\x00\x01", 1<<56 + 1},
	{"const8s", "\x0f\xfe\xff\xff\xff\xff\xff\xff\xff", -2},
	{"constu", "\x10\xb9\x64", 12857},
	{"consts", "\x11\xff\x7e", -129},
	{"reg0", "\x50", 0},
	{"reg3", "\x53", 0x300},
	{"regx", "\x90\x02", 0x200},
	{"breg0", "\x70\x05", 5},
	{"breg3", "\x73\x7f", 0x2ff},
	{"bregx", "\x92\x02\x7e", 0x1fe},
	{"deref_size 1, the last byte", "\x0c\x7f\x00\x00\x70\x94\x01", 0x7f},
	{"deref_size 2", "\x0c\x01\x00\x00\x70\x94\x02", 0x0201},
	{"deref", "\x0c\x00\x00\x00\x70\x06", 0x0706050403020100},
	{"dup", "\x33\x12\x22", 6},
	{"drop", "\x31\x32\x13", 1},
	{"over", "\x31\x32\x14", 1},
	{"pick", "\x31\x32\x33\x15\x02", 1},
	{"swap", "\x31\x33\x16\x1c", 2},
	{"rot, top", "\x31\x32\x33\x17", 2},
	{"rot, second", "\x31\x32\x33\x17\x13", 1},
	{"rot, third", "\x31\x32\x33\x17\x13\x13", 3},
	{"abs", "\x09\xfb\x19", 5},
	{"abs of a positive", "\x35\x19", 5},
	{"and", "\x3c\x3a\x1a", 8},
	{"div is signed", "\x09\xf9\x32\x1b", -3},
	{"minus", "\x32\x35\x1c", -3},
	{"mod is unsigned", "\x09\xff\x38\x1d", 7},
	{"mul", "\x09\xfe\x33\x1e", -6},
	{"neg", "\x35\x1f", -5},
	{"not", "\x35\x20", -6},
	{"or", "\x3c\x3a\x21", 14},
	{"plus", "\x09\xff\x33\x22", 2},
	{"plus_uconst", "\x31\x23\x80\x01", 129},
	{"shl", "\x33\x34\x24", 48},
	{"shl by 64", "\x33\x08\x40\x24", 0},
	{"shr", "\x4f\x32\x25", 7},
	{"shr is unsigned", "\x09\xff\x31\x25\x30\x2b", 1},
	{"shra", "\x09\xf8\x32\x26", -2},
	{"xor", "\x3c\x3a\x27", 6},
	{"skip to the end", "\x31\x2f\x01\x00\x32", 1},
	{"bra taken", "\x35\x31\x28\x01\x00\x32", 5},
	{"bra not taken", "\x35\x30\x28\x01\x00\x32", 2},
	{"loop that doubles three times", "\x31\x33\x16\x32\x1e\x16\x31\x1c\x12\x28\xf6\xff\x13", 8},
	{"most steps", strings.Repeat("\x96", 999) + "\x31", 1},
	{"deepest stack", strings.Repeat("\x31", 64), 1},
}

func TestExpressions(t *testing.T) {
	for _, arch := range []frame.Arch{frame.AMD64, frame.I386} {
		check := func(name, expr string, cfa *uint64, want int64) {
			if got, end := evaluate(arch, expr, cfa); end != frame.Continue || got != arch.ABI().Wrap(uint64(want)) {
				t.Errorf("%v: %s = %#x (%v), want %#x", arch, name, got, end, want)
			}
		}
		for _, c := range expressions {
			check(c.name, c.expr, nil, c.want)
		}
		check("the CFA comes first", "\x23\x02", new(uint64(40)), 42)
		// Each comparison, of -1, 0 and 1 with 0.
		for op, results := range map[uint8][3]int64{
			0x29: {0, 1, 0}, 0x2a: {0, 1, 1}, 0x2b: {0, 0, 1}, 0x2c: {1, 1, 0}, 0x2d: {1, 0, 0}, 0x2e: {1, 0, 1},
		} {
			for i, want := range results {
				check("comparison", pack("\x09", int8(i-1), "\x30", op), nil, want)
			}
		}
	}
	for _, expr := range []string{"\x6f", "\x8f\x00"} {
		if got, _ := evaluate(frame.ARM64, expr, nil); got != stackBase {
			t.Errorf("register 31 by %q = %#x", expr, got)
		}
	}
}

func TestBadExpressions(t *testing.T) {
	for want, exprs := range map[frame.End]map[string]string{
		frame.CopyFull: {"a word across the copy's end": "\x77\xf9\x00\x06"},
		frame.Corrupt:  {"below the copy": "\x77\x7f\x06"},
		frame.NoUnwindInfo: {
			"empty": "", "too few operands": "\x31\x22", "pick too deep": "\x31\x15\x01", "deref of nothing": "\x06",
			"division by zero": "\x31\x30\x1b", "modulo zero": "\x31\x30\x1d", "cut operand": "\x0a\x01",
			"unknown opcode": "\x31\x31\xe0", "addr": "\x0312345678", "unknown register": "\x81\x00", "register 259": "\x90\x83\x02",
			"deref_size 0": "\x57\x94\x00", "deref_size 9": "\x57\x94\x09",
			"skip past the end": "\x31\x2f\x01\x00", "skip before the start": "\x31\x2f\xfb\xff", "endless loop": "\x2f\xfd\xff",
			"too many steps": strings.Repeat("\x96", 1000) + "\x31", "stack too deep": strings.Repeat("\x31", 65),
		},
	} {
		for name, expr := range exprs {
			if _, end := evaluate(frame.AMD64, expr, nil); end != want {
				t.Errorf("%s: %v, want %v", name, end, want)
			}
		}
	}
}

// The linker's rule for a PLT: each 16-byte stub has pushed a word from its byte 11 on.
func TestPLTExpression(t *testing.T) {
	table := tableOf(plainCIE, pack(uint64(0x1000), uint64(32), "\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"))
	for pc, want := range map[uint64]uint64{0x100a: 8, 0x100b: 16, 0x100f: 16, 0x1010: 8} {
		var row Row
		if fde, _ := table.Find(pc); fde.Row(pc, &row) != nil {
			t.Fatal("no row")
		}
		start, stack := testFrame(frame.AMD64)
		start.Set(16, pc)
		var regs frame.Regs
		allocs := testing.AllocsPerRun(10, func() {
			regs = *start
			row.Step(table.abi, &regs, stack)
		})
		if got := regs.Value[7] - stackBase; got != want || allocs > 0 {
			t.Errorf("at %#x: popped %d bytes with %v allocations, want %d with none", pc, got, allocs, want)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, c := range expressions {
		f.Add(c.expr)
	}
	f.Fuzz(func(t *testing.T, expr string) {
		evaluate(frame.AMD64, expr, new(uint64(stackBase)))
		if v, _ := evaluate(frame.I386, expr, nil); v>>32 != 0 {
			t.Fatalf("%#x is not a 32-bit value", v)
		}
	})
}
