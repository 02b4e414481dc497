package dwarfunwind

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
)

const (
	runCode, runSites = 0x4000, 16
	runMask           = 1<<48 - 1
)

var runRegion = Region{Start: runCode, Size: runSites, Bias: 1<<64 - runCode, Binary: 1}

// randomRules returns a cache of plain rules. The last site has a mark.
func randomRules(random *rand.Rand, abi *frame.ABI) *Cache {
	cache := new(Cache)
	slot := func() Loc { return Loc{How: AtCFA, Offset: int32(-abi.WordSize * random.IntN(5))} }
	for site := range uint32(runSites) {
		base := []uint8{abi.SP, abi.SP, abi.SP, abi.FP}[random.IntN(4)]
		row := Row{CFA: Loc{IsReg, base, int32(abi.WordSize * random.IntN(6))}, RA: abi.PC}
		row.Set(abi.PC, slot())
		for _, reg := range []uint8{abi.FP, abi.AltFP} {
			if random.IntN(2) == 0 {
				row.Set(reg, slot())
			}
		}
		rule := row.Rule(abi)
		if site == runSites-1 {
			rule.Marks = 1
		}
		cache.Add(Key{1, uint64(site)}, rule, site)
	}
	return cache
}

// randomWalk returns a stack of return addresses and pointers into itself, and registers to start from.
func randomWalk(random *rand.Rand, word int) (frame.Core, *frame.Stack) {
	base, words := 0x7000+0x1000*random.Uint64N(4), random.IntN(128)
	value := func() uint64 {
		if random.IntN(4) == 0 {
			return base + uint64(word*random.IntN(words+8))
		}
		return runCode + 1 + random.Uint64N(runSites+1)
	}
	stack := &frame.Stack{Base: base, WordSize: word}
	for range words {
		stack.Data = binary.LittleEndian.AppendUint64(stack.Data, value())[:len(stack.Data)+word]
	}
	stack.Data = slices.Clip(slices.Clone(stack.Data))
	return frame.Core{PC: runCode + 1, SP: base, FP: value(), AltFP: value()}, stack
}

// Each stack is the one before with a few words changed, and now and then the same addresses have other rules.
func TestFollowAgreesWithStep(t *testing.T) {
	random, trail, foreseen := rand.New(rand.NewPCG(5, 6)), NewTrail(1), 0
	trail.Tracing = true
	trail.Cores = make([]frame.Core, 8)
	for range 2000 {
		abi := (frame.AMD64 + frame.Arch(random.IntN(4))).ABI()
		cache := randomRules(random, abi)
		trail.Space++
		start, stack := randomWalk(random, abi.WordSize)
		for i := range 6 {
			if _, other := randomWalk(random, abi.WordSize); i%2 == 0 {
				copy(stack.Data, other.Data[:min(len(other.Data), 4*abi.WordSize)])
			}
			region := []Region{runRegion, {}}[i%2] // with none, only the trail can lead on
			got, want, pastMark := start, start, 0
			trail.PastMark = 0
			for j, id := range cache.Follow(&trail, make([]uint32, 0, 8), &got, stack, &region, runMask, 1) {
				e := cache.Get(Key{1, want.PC - 1 - runCode})
				if e == nil || e.ID != id || trail.Cores[j] != want || e.Rule.Step(&want, stack) != frame.Continue {
					t.Fatalf("%s: Follow stepped from site %d at %+v, and Step does not from %+v", abi.Name, id, trail.Cores[j], want)
				}
				if e.Rule.Marks != 0 {
					pastMark = j + 1
				}
				foreseen += i % 2
			}
			if got != want || trail.PastMark != pastMark {
				t.Fatalf("%s: Follow ends at %+v with mark %d, and Step at %+v with %d", abi.Name, got, trail.PastMark, want, pastMark)
			}
		}
	}
	if foreseen < 1000 {
		t.Errorf("only %d steps were taken on the trail", foreseen)
	}
}

// Run may stop anywhere, but each step that it takes must be the one that Step takes.
func TestRunAgreesWithStep(t *testing.T) {
	random, steps := rand.New(rand.NewPCG(3, 4)), 0
	for range 5000 {
		abi := (frame.AMD64 + frame.Arch(random.IntN(4))).ABI()
		cache := randomRules(random, abi)
		want, stack := randomWalk(random, abi.WordSize)
		got := want
		for _, id := range cache.Run(make([]uint32, 0, 8), &got, stack, &runRegion, runMask, 1) {
			e := cache.Get(Key{1, want.PC - 1 - runCode})
			steps++
			if e == nil || e.ID != id || e.Rule.Marks != 0 || e.Rule.Step(&want, stack) != frame.Continue {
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
