package jit

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// A runtime compiles into a few slots, and is sampled in between.
func TestHistoryNamesOnlyWhatRan(t *testing.T) {
	proved := 0
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		text := "ffff00 10 Builtin:Abort\n"
		now, ran := map[uint64]string{}, map[uint64][]string{}
		var samples []uint64
		for i := range 30 {
			slot := r.Uint64N(20) << 8
			now[slot] = fmt.Sprint("JS:*f", i)
			text += fmt.Sprintf("%x 100 %s\n", slot, now[slot])
			if addr := r.Uint64N(20 << 8); now[addr&^0xff] != "" {
				samples = append(samples, addr)
				ran[addr] = append(ran[addr], now[addr&^0xff])
			}
		}
		m := ParseMap([]byte(text))
		h := m.History()
		for _, addr := range samples {
			h.Saw([]uint64{addr})
		}
		for addr, names := range ran {
			got, ok := h.Find(addr)
			for _, want := range names {
				if ok && got != want {
					t.Fatalf("seed %d: Find(%#x) = %q, but %q ran there", seed, addr, got, want)
				}
			}
			if _, _, plain := m.Find(addr); ok && !plain {
				proved++
			}
		}
	}
	if proved < 100 {
		t.Errorf("order named only %d reused addresses", proved)
	}
}

func TestHistoryNeedsAllCodeInOrder(t *testing.T) {
	for _, text := range []string{"20 8 JS:*f\n10 8 JS:*g\n", "10 8 Builtin:Abort\n20 8 JS:*f\n20 8 JS:*g\n"} {
		if ParseMap([]byte(text)).History() != nil {
			t.Errorf("%q has a history", text)
		}
	}
}
