package space

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestMapAgreesWithAnArray(t *testing.T) {
	const size = 200
	type version struct {
		m     *Map
		owner [size]uint64 // by address: the Bias of its mapping, or 0
	}
	random, versions := rand.New(rand.NewPCG(5, 6)), []version{{}}
	for id := range uint64(3000) {
		v := versions[max(0, len(versions)-1-random.IntN(3))] // sometimes an older one, as after a fork
		start := random.Uint64N(size)
		end, bias := min(start+random.Uint64N(1<<random.IntN(7)), size), id+1
		if random.IntN(4) == 0 {
			v.m, bias = v.m.Without(start, end), 0
		} else {
			v.m = v.m.With(Mapping{Start: start, End: end, Bias: bias})
		}
		for addr := start; addr < end; addr++ {
			v.owner[addr] = bias
		}
		versions = append(versions, v)
	}
	// Checking them all at the end shows that none was changed by a later one.
	for i, v := range versions {
		for addr := range uint64(size) {
			start, end := addr, addr
			for start > 0 && v.owner[start-1] == v.owner[addr] {
				start--
			}
			for end < size && v.owner[end] == v.owner[addr] {
				end++
			}
			got, want := v.m.Find(addr), Mapping{Start: start, End: end, Bias: v.owner[addr]}
			if (got == nil) != (want.Bias == 0) || got != nil && *got != want {
				t.Fatalf("version %d: Find(%d) = %v, want %v", i, addr, got, want)
			}
		}
	}
}

func (m *Map) depth() int {
	if m == nil {
		return 0
	}
	return 1 + max(m.left.depth(), m.right.depth())
}

func TestMapStaysShallow(t *testing.T) {
	const n, page = 20000, 4096
	for name, start := range map[string]func(uint64) uint64{
		"upwards":   func(i uint64) uint64 { return 2 * i * page },
		"downwards": func(i uint64) uint64 { return 2 * (n - i) * page },
	} {
		m := (*Map)(nil).With(Mapping{End: math.MaxUint64})
		for i := range uint64(n) {
			m = m.With(Mapping{Start: start(i), End: start(i) + page})
		}
		if m.depth() > 60 { // a random tree of this size is about 40 deep
			t.Errorf("%s: depth %d", name, m.depth())
		}
		if m.Find(math.MaxUint64-1) == nil || m.Find(math.MaxUint64) != nil {
			t.Errorf("%s: wrong at the top of memory", name)
		}
	}
}
