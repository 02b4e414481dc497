package dwarfunwind

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
)

func TestSteps(t *testing.T) {
	const word0, word8, word32, word40 = 0x0706050403020100, 0x0f0e0d0c0b0a0908, 0x2726252423222120, 0x2f2e2d2c2b2a2928
	const fp = stackBase + 32
	for _, c := range []struct {
		name, program string
		want          frame.Core
		end           frame.End
	}{
		{name: "entry", want: frame.Core{PC: word0, SP: stackBase + 8, FP: fp}},
		{name: "after a push", program: "\x0e\x10\x86\x02", want: frame.Core{PC: word8, SP: stackBase + 16, FP: word0}},
		{name: "a stale rule after the pop", program: "\x86\x02", want: frame.Core{PC: word0, SP: stackBase + 8, FP: fp}},
		{name: "frame pointer", program: "\x0c\x06\x10\x86\x02", want: frame.Core{PC: word40, SP: fp + 16, FP: word32}},
		{name: "the copy's last word", program: "\x0e\x80\x01", want: frame.Core{PC: 0x7f7e7d7c7b7a7978, SP: stackBase + 128, FP: fp}},
		{name: "a byte further", program: "\x0e\x81\x01", end: frame.CopyFull},
		{name: "no progress", program: "\x0e\x00\x90\x00", end: frame.Corrupt},
		{name: "outermost", program: "\x07\x10", end: frame.Root},
	} {
		var row Row
		table := tableOf(plainCIE, pack(uint64(0x1000), uint64(16), c.program))
		if fde, _ := table.Find(0x1000); fde.Row(0x1000, &row) != nil {
			t.Fatalf("%s: no row", c.name)
		}
		regs, stack := testFrame(frame.AMD64)
		core, rule := regs.Core(table.abi), row.Rule(table.abi)
		if c.end != frame.Continue {
			c.want = core
		}
		if end := rule.Step(&core, stack); end != c.end || core != c.want {
			t.Errorf("%s: %x (%v), want %x (%v)", c.name, core, end, c.want, c.end)
		}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomRow(random *rand.Rand, abi *frame.ABI) *Row {
	offset := func() int32 {
		near := int32(abi.WordSize * (random.IntN(20) - 8))
		return pick(random, near, near, near, near, near, near, near, near+1, 1<<15+near, -1<<15+near)
	}
	row := &Row{RA: abi.PC, Signal: random.IntN(5) == 0}
	if abi.LR != frame.NoReg && random.IntN(3) > 0 {
		row.RA = abi.LR
	}
	row.CFA = Loc{pick(random, IsReg, IsReg, IsReg, AtReg), pick(random, abi.SP, abi.SP, abi.FP, abi.FP, abi.AltFP, 3), offset()}
	for _, reg := range []uint8{row.RA, abi.FP, abi.AltFP, abi.LR, 3} {
		same, saved := Loc{}, Loc{How: AtCFA, Offset: offset()}
		odd := Loc{pick(random, Undefined, IsCFA, AtReg, IsReg), pick(random, abi.SP, abi.FP, 3), offset()}
		row.Set(reg, pick(random, same, same, saved, saved, saved, saved, Loc{AtReg, row.CFA.Reg, offset()}, odd))
	}
	row.Set(abi.SP, pick(random, Loc{}, Loc{}, Loc{}, Loc{}, Loc{How: IsCFA}, row.CFA, Loc{How: AtCFA, Offset: offset()}))
	return row
}

func TestRuleStepsAsItsRowDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, arch := range []frame.Arch{frame.AMD64, frame.I386, frame.ARM64, frame.ARM} {
		abi, ends := arch.ABI(), map[frame.End]int{}
		address := func() uint64 { return stackBase + uint64(abi.WordSize*(random.IntN(40)-2)) }
		for range 50000 {
			row := randomRow(random, abi)
			rule := row.Rule(abi)
			if rule.NeedsRow() {
				continue
			}
			var regs frame.Regs
			for reg := range uint8(len(abi.RegNames)) {
				regs.Set(reg, address())
			}
			stack := &frame.Stack{Base: stackBase, WordSize: abi.WordSize, Full: random.IntN(2) == 0}
			for range 32 {
				stack.Data = binary.LittleEndian.AppendUint64(stack.Data, address())[:len(stack.Data)+abi.WordSize]
			}
			start := regs.Core(abi)
			got := start
			gotEnd, wantEnd := rule.Step(&got, stack), row.Step(abi, &regs, stack)
			if want := regs.Core(abi); got != want || gotEnd != wantEnd {
				t.Fatalf("%v: %s from %x:\nRule: %x (%v)\nRow:  %x (%v)", arch, row.Format(abi), start, got, gotEnd, want, wantEnd)
			}
			ends[gotEnd]++
		}
		for _, end := range []frame.End{frame.Continue, frame.Root, frame.CopyFull, frame.CopyShort, frame.Corrupt} {
			if ends[end] < 100 {
				t.Errorf("%v: only %d steps ended as %q", arch, ends[end], end)
			}
		}
	}
}
