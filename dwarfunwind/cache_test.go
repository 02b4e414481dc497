package dwarfunwind

import (
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/perfunwind/perfunwind/frame"
)

func TestCacheSharedWhileItGrows(t *testing.T) {
	const keys = 20000
	var (
		cache Cache
		made  atomic.Uint32
		group sync.WaitGroup
		ids   [4][keys]uint32
	)
	for worker := range ids {
		group.Go(func() {
			for n := range keys {
				i := (n + worker/2*keys/2) % keys // two workers race for each key
				// Keys that differ in both fields can still have one hash.
				key, rule := Key{Binary: uint32(1 + i%2), Offset: uint64(i/4) + uint64(i/2%2)<<32}, Rule{cfa: int32(i)}
				e := cache.Get(key)
				if e == nil {
					id := uint32(worker*keys + i)
					if e = cache.Add(key, rule, id); e.ID == id {
						made.Add(1)
					}
				}
				if ids[worker][i] = e.ID; e.Rule != rule {
					t.Errorf("%v has the rule of key %d", key, e.Rule.cfa)
				}
			}
		})
	}
	group.Wait()
	if made.Load() != keys || ids[0] != ids[1] || ids[0] != ids[2] || ids[0] != ids[3] {
		t.Errorf("%d ids were made for %d keys, or the workers saw different ones", made.Load(), keys)
	}
	if cache.Get(Key{Binary: 3}) != nil {
		t.Error("found a key that was never added")
	}
}

func TestHitAndStepDoNotAllocate(t *testing.T) {
	if size := unsafe.Sizeof(Entry{}); size > 32 {
		t.Errorf("an Entry has %d bytes, more than half a cache line", size)
	}
	for _, signal := range []bool{false, true} { // the short path and the long
		abi, key := frame.AMD64.ABI(), Key{Binary: 1}
		row := Row{CFA: Loc{IsReg, abi.SP, 8}, RA: abi.PC, Signal: signal}
		row.Set(abi.PC, Loc{How: AtCFA, Offset: -8})
		var cache Cache
		cache.Add(key, row.Rule(abi), 0)
		regs, stack := testFrame(frame.AMD64)
		allocs := testing.AllocsPerRun(100, func() {
			core := regs.Core(abi)
			if end := cache.Get(key).Rule.Step(&core, stack); end != frame.Continue {
				t.Fatal(end)
			}
		})
		if allocs > 0 {
			t.Errorf("%v allocations", allocs)
		}
	}
}
