package symbolize

import (
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
)

func TestPassesOverSeveralPartsSeeEveryStackOnce(t *testing.T) {
	const n = 2*stacksPerPart + 1
	// Stack i is taken at site i, which has no name, under site n, which has one. Site n+1 is not used.
	leaves, root := &group{unnamed: []bool{true}}, &group{unnamed: []bool{false}, sites: []siteRef{{id: n, location: 1}}}
	table := new(stacks.Table)
	for i := range uint32(n) {
		frames := []uint32{i, n}
		table.Add(stacks.Key{}, frames, stacks.Hash(frames)).Count = 2
		leaves.sites = append(leaves.sites, siteRef{id: i, location: 1})
	}
	want := []Usage{{Samples: 2 * n, Leaves: 2 * n, Unnamed: 2 * n, UnnamedLeaves: 2 * n, UnnamedShare: n}, {Samples: 2 * n}}
	for _, jobs := range []int{1, 3} {
		if unused := slices.Index(usedSites(table, n+2, jobs), false); unused != n+1 {
			t.Errorf("with %d jobs the first unused site is %d, want %d", jobs, unused, n+1)
		}
		if got := usage(table, []*group{leaves, root}, n+2, jobs); !slices.Equal(got, want) {
			t.Errorf("with %d jobs got %+v, want %+v", jobs, got, want)
		}
	}
}
