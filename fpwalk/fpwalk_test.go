package fpwalk_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
)

func stackOf(base uint64, wordSize int, words ...uint64) *frame.Stack {
	stack := &frame.Stack{Base: base, WordSize: wordSize}
	for _, word := range words {
		stack.Data = binary.LittleEndian.AppendUint64(stack.Data, word)[:len(stack.Data)+wordSize]
	}
	return stack
}

// Each stack is what the prologue beside it leaves, with one word of locals below.
func TestLayouts(t *testing.T) {
	const sp, fp, ra = 0x1000, 0x1100, 0x4444
	for _, c := range []struct {
		layout   fpwalk.Layout
		wordSize int
		words    []uint64
		pointsAt uint64
	}{
		{fpwalk.AMD64, 8, []uint64{0, fp, ra}, 1},           // push %rbp; mov %rsp,%rbp
		{fpwalk.I386, 4, []uint64{0, fp, ra}, 1},            // push %ebp; mov %esp,%ebp
		{fpwalk.ARM64, 8, []uint64{0, fp, ra}, 1},           // stp x29,x30,[sp,#-16]!; mov x29,sp
		{fpwalk.RISCV64, 8, []uint64{0, fp, ra}, 3},         // addi sp,sp,-16; sd ra,8(sp); sd s0,0(sp); addi s0,sp,16
		{fpwalk.APCS, 4, []uint64{0, fp, 0x1014, ra, 9}, 4}, // mov ip,sp; push {fp,ip,lr,pc}; sub fp,ip,#4
		{fpwalk.ARMGCC, 4, []uint64{0, fp, ra}, 2},          // push {fp,lr}; add fp,sp,#4
		{fpwalk.ARMClang, 4, []uint64{0, fp, ra}, 1},        // push {fp,lr}; mov fp,sp
		{fpwalk.ThumbClang, 4, []uint64{0, fp, ra}, 1},      // push {r7,lr}; mov r7,sp
	} {
		stack, own := stackOf(sp, c.wordSize, c.words...), sp+c.pointsAt*uint64(c.wordSize)
		got := frame.Core{SP: sp, FP: own, AltFP: 7, LR: 1}
		want := frame.Core{PC: ra, SP: sp + uint64(len(stack.Data)), FP: fp, AltFP: 7}
		if c.layout == fpwalk.ThumbClang {
			got.FP, got.AltFP, want.FP, want.AltFP = got.AltFP, got.FP, want.AltFP, want.FP
		}
		if end := c.layout.Step(&got, stack); end != frame.Continue || got != want {
			t.Errorf("%s: %x (%v), want %x", c.layout.Name, got, end, want)
		}
	}
}

func TestStepRefuses(t *testing.T) {
	const base = 0x1000
	for _, c := range []struct {
		name   string
		sp, fp uint64
		full   bool
		want   frame.End
	}{
		{"the last record in the copy", base, base + 16, false, frame.Continue},
		{"half a record", base, base + 24, true, frame.CopyFull},
		{"past a short copy", base, base + 32, false, frame.CopyShort},
		{"at the stack pointer", base + 8, base + 8, false, frame.Continue},
		{"below the stack pointer", base + 8, base, false, frame.NoFramePointer},
		{"zero", base, 0, true, frame.NoFramePointer},
		{"misaligned", base, base + 4, true, frame.NoFramePointer},
		{"nowhere near the stack", base, 1 << 40, true, frame.NoFramePointer},
	} {
		stack := stackOf(base, 8, 1, 2, 3, 4)
		stack.Full = c.full
		before := frame.Core{SP: c.sp, FP: c.fp}
		core := before
		if end := fpwalk.AMD64.Step(&core, stack); end != c.want || end != frame.Continue && core != before {
			t.Errorf("%s: %v with %x, want %v", c.name, end, core, c.want)
		}
	}
}

func TestWalkEnds(t *testing.T) {
	const top = 1<<64 - 16
	for _, c := range []struct {
		name   string
		stack  *frame.Stack
		frames int
	}{
		{"a record that points at itself", stackOf(0x1000, 8, 0x1000, 1), 1},
		{"one that does so at the top of memory", stackOf(top, 8, top, 1), 0},
		{"a return address that is not code", stackOf(0x1000, 8, 0x1010, 1, 0x1020, 2, 0, 1), 1},
	} {
		steps := 0
		isCode := func(addr uint64) bool { steps++; return addr == 1 && steps < 10 }
		got, end := fpwalk.AMD64.Walk(nil, frame.Core{SP: c.stack.Base, FP: c.stack.Base}, c.stack, isCode)
		if len(got) != c.frames || end != frame.NoFramePointer {
			t.Errorf("%s: %x (%v), want %d frames", c.name, got, end, c.frames)
		}
	}
}

func ExampleLayout_Walk() {
	core := frame.Core{SP: 0x7000, FP: 0x7000}
	stack := frame.Stack{Base: core.SP, WordSize: 8, Full: true}
	// Two frame records, each a frame pointer and a return address. The third lies beyond the copy.
	for _, word := range []uint64{0x7010, 0x401111, 0x7080, 0x402222} {
		stack.Data = binary.LittleEndian.AppendUint64(stack.Data, word)
	}
	executable := func(addr uint64) bool { return addr >= 0x400000 && addr < 0x500000 }

	callers, end := fpwalk.AMD64.Walk(nil, core, &stack, executable)
	fmt.Printf("%#x: %v\n", callers, end)
	// Output: [0x401111 0x402222]: stack copy full
}
