package profile

import (
	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/report/diff"
)

// DiffOptions are the flags of "perfunwind diff".
type DiffOptions struct {
	Normalize bool // scale the second profile to the total of the first
	N         int  // how many rows; 0 for all
}

type (
	// A DiffTable has an Event and the Unit of its weights, the totals Before and After, the Scale that was applied to
	// the second, and Rows, the largest significant change first. WriteTable(w, columns) and WriteJSON(w) print it,
	// and Grown(percent) returns the rows for which --fail-above fails.
	DiffTable = diff.Table
	// A DiffRow has a function's Name, its self cost Before and After, and whether the change is Significant.
	DiffRow = diff.Row
)

// Check returns the *OptionError that Diff would, so that it need not wait for a conversion.
func (o DiffOptions) Check() error {
	if err := checkRows(o.N); err != nil {
		return &OptionError{err}
	}
	return nil
}

// Diff says how each function's self cost changed, in the first event of before. It fails if after does not have that.
func Diff(before, after *Result, opts DiffOptions) (*DiffTable, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	pair, err := diff.NewPair(before.profile, after.profile, opts.Normalize)
	if err != nil {
		return nil, err
	}
	table := pair.Table()
	if opts.N > 0 {
		table.Keep(opts.N)
	}
	return table, nil
}

// DiffProfile returns what Diff compares as one profile, with the columns before, after and diff, and no Stats.
func DiffProfile(before, after *Result, opts DiffOptions) (*Result, error) {
	pair, err := diff.NewPair(before.profile, after.profile, opts.Normalize)
	if err != nil {
		return nil, err
	}
	return &Result{profile: pair.Profile(), jobs: before.jobs, value: fold.Weight}, nil
}
