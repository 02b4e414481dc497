package dwarfunwind

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
)

// Run may stop anywhere, but each step that it takes must be the one that Step takes.
func TestRunAgreesWithStep(t *testing.T) {
	const code, sites, base, words = 0x4000, 16, 0x7000, 96
	random, steps := rand.New(rand.NewPCG(3, 4)), 0
	for range 5000 {
		abi := (frame.AMD64 + frame.Arch(random.IntN(4))).ABI()
		word := abi.WordSize
		slot := func() Loc { return Loc{How: AtCFA, Offset: int32(-word * random.IntN(5))} }
		value := func() uint64 {
			if random.IntN(4) == 0 {
				return base + uint64(word*random.IntN(words+8))
			}
			return code + 1 + random.Uint64N(sites+1)
		}
		var cache Cache
		for site := range uint32(sites) {
			row := Row{CFA: Loc{IsReg, []uint8{abi.SP, abi.SP, abi.SP, abi.FP}[random.IntN(4)], int32(word * random.IntN(6))}, RA: abi.PC}
			row.Set(abi.PC, slot())
			for _, reg := range []uint8{abi.FP, abi.AltFP} {
				if random.IntN(2) == 0 {
					row.Set(reg, slot())
				}
			}
			cache.Add(Key{1, uint64(site)}, row.Rule(abi), site)
		}
		stack := &frame.Stack{Base: base, WordSize: word}
		for range words {
			stack.Data = binary.LittleEndian.AppendUint64(stack.Data, value())[:len(stack.Data)+word]
		}

		want := frame.Core{PC: code + 1, SP: base, FP: value(), AltFP: value()}
		got, region := want, Region{Start: code, Size: sites, Bias: 1<<64 - code, Binary: 1}
		for _, id := range cache.Run(make([]uint32, 0, 8), &got, stack, &region, 1<<48-1, 1) {
			e := cache.Get(Key{1, want.PC - 1 - code})
			if steps++; e == nil || e.ID != id || e.Rule.Step(&want, stack) != frame.Continue {
				t.Fatalf("%s: Run stepped from site %d, and Step does not from %+v", abi.Name, id, want)
			}
		}
		if got != want {
			t.Fatalf("%s: Run ends at %+v, and Step at %+v", abi.Name, got, want)
		}
	}
	if steps < 2000 {
		t.Errorf("only %d steps were compared", steps)
	}
}
