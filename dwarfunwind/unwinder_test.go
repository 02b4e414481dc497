package dwarfunwind_test

import (
	"debug/elf"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
)

func TestUnwinder(t *testing.T) {
	p := unwindtest.New(t)
	file := must(elf.Open(p.Path))
	defer file.Close()
	program := dwarfunwind.Mapping{Start: 0x400000, Length: 0x2000, Binary: must(dwarfunwind.NewBinary(file))}
	stack, _ := p.Whole()
	want := []uint64{p.Labels["in_leaf"], p.Labels["in_inner"] - 1, p.Labels["in_outer"] - 1, p.Labels["in_start"] - 1}
	var regs frame.Regs
	abi := frame.AMD64.ABI()
	regs.Set(abi.PC, want[0])
	regs.Set(abi.SP, unwindtest.StackBase)
	regs.Set(abi.FP, unwindtest.StackBase+8)

	var u dwarfunwind.Unwinder
	for _, c := range []struct {
		name          string
		over          dwarfunwind.Mapping
		words, frames int
		end           frame.End
	}{
		{"cold", program, 5, 4, frame.Root},
		{"warm", program, 5, 4, frame.Root},
		{"cut", program, 4, 3, frame.CopyFull},
		{"mapped over", dwarfunwind.Mapping{Start: want[2], Length: 1}, 5, 3, frame.NoBinary},
	} {
		got, end := u.Unwind(nil, frame.AMD64, &regs, unwindtest.Words(stack[:c.words]...), []dwarfunwind.Mapping{program, c.over})
		if end != c.end || !slices.EqualFunc(got, want[:c.frames], func(f dwarfunwind.Frame, pc uint64) bool { return f.PC == pc }) {
			t.Errorf("%s: %+v (%v), want %x (%v)", c.name, got, end, want[:c.frames], c.end)
		}
	}
}
