package kallsyms

import (
	"cmp"
	"slices"
	"sort"
)

// A Call is two neighbours in a sampled chain: a return address, and an address in the function that was called.
type Call struct{ Return, Callee uint64 }

// Fit is whether a table describes the kernel that made some calls.
type Fit uint8

// The degrees of Fit.
const (
	TooFewCalls Fit = iota
	Fits
	Misfits
)

// Fit tests the table against calls in the kernel proper, which it sorts.
//
// A call instruction nearly always leads to one function. So nearby addresses
// under one return address are hardly ever parted by a true symbol, while a
// false one parts them by chance. Shifting the table shows how great that chance is.
func (t *Table) Fit(calls []Call) Fit {
	const (
		shifts = 8
		shift  = 4999
		enough = 10 // pairs parted by chance
	)
	pairs := neighbours(calls)
	// parted counts the pairs that are not within one function of the table.
	parted := func(by uint64) (n int) {
		for _, pair := range pairs {
			next := sort.Search(len(t.kernel), func(i int) bool { return t.kernel[i].addr > pair[0]+by })
			if next == 0 || next == len(t.kernel) || t.kernel[next].addr <= pair[1]+by || !t.inText(pair[0]+by) {
				n++
			}
		}
		return n
	}
	byChance := 0
	for i := range uint64(shifts) {
		byChance += parted((i + 1) * shift)
	}
	switch {
	case byChance < enough*shifts:
		return TooFewCalls
	case 2*parted(0)*shifts < byChance:
		return Fits
	}
	return Misfits
}

// neighbours returns pairs of nearby addresses that one call instruction led to.
// No two overlap, or a symbol would count twice.
func neighbours(calls []Call) (pairs [][2]uint64) {
	const (
		near = 512
		wide = 4096 // a call that leads further apart is probably indirect, as in the table of system calls
	)
	slices.SortFunc(calls, func(a, b Call) int { return cmp.Or(cmp.Compare(a.Callee, b.Callee), cmp.Compare(a.Return, b.Return)) })
	callees := map[uint64][]uint64{}
	for _, c := range calls {
		callees[c.Return] = append(callees[c.Return], c.Callee)
	}
	var covered uint64
	for _, c := range calls {
		all := callees[c.Return]
		next, _ := slices.BinarySearch(all, c.Callee+1)
		if c.Callee >= covered && next < len(all) && all[next]-c.Callee < near && all[len(all)-1]-all[0] < wide {
			covered = all[next]
			pairs = append(pairs, [2]uint64{c.Callee, covered})
		}
	}
	return pairs
}
