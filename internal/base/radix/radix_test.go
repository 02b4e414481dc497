package radix

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgreesWithAStableSort(t *testing.T) {
	type item struct {
		key   uint64
		order int
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		items := make([]item, random.IntN(2000))
		fixed, varying := random.Uint64(), random.Uint64()&random.Uint64()>>random.IntN(65)<<random.IntN(64)
		for i := range items {
			items[i] = item{fixed ^ random.Uint64()&varying, i}
		}
		want := slices.Clone(items)
		slices.SortStableFunc(want, func(a, b item) int { return cmp.Compare(a.key, b.key) })
		if Sort(items, func(it item) uint64 { return it.key }); !slices.Equal(items, want) {
			t.Fatalf("wrong order for %d keys that vary in the bits %#x", len(items), varying)
		}
	}
}
