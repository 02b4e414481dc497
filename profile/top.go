package profile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/report/top"
)

// By is what Top has a row for.
type By string

// The kinds of row.
const (
	ByFunction By = "function" // the default
	ByLine     By = "line"
	ByBinary   By = "binary"
	ByComm     By = "comm"
	ByThread   By = "thread"
	ByTime     By = "time" // slices in time order; it needs Options.Timeline
)

// Sort is the cost by which Top orders its rows.
type Sort string

// The orders.
const (
	SortSelf  Sort = "self" // the default
	SortTotal Sort = "total"
)

// TopOptions are the flags of "perfunwind top".
type TopOptions struct {
	By   By
	Sort Sort
	N    int // how many rows; 0 for all. By time, the most slices; 0 for 60
}

type (
	// A TopTable has an Event and the Unit of its weights, their Total, how much of that
	// has a Cut stack, and Rows. WriteTable(w, columns) and WriteJSON(w) print it.
	TopTable = top.Table
	// A TopRow has a Name, the weight of the samples taken in it (Self), and of those with it on their stack (Total).
	// By time, its Name is a value for Filter.Time, and it also has a Start, a Length, how Busy it was, and any Standout.
	TopRow = top.Row
)

// Check returns the *OptionError that Top would, so that it need not wait for a conversion.
func (o TopOptions) Check() error {
	_, byErr := choose("by", o.By, ByFunction, ByLine, ByBinary, ByComm, ByThread, ByTime)
	_, sortErr := choose("sort", o.Sort, SortSelf, SortTotal)
	if err := cmp.Or(byErr, sortErr, checkRows(o.N)); err != nil {
		return &OptionError{err}
	}
	return nil
}

func checkRows(n int) error {
	if n < 0 {
		return fmt.Errorf("-n: %d is negative", n)
	}
	return nil
}

// Top says where the weight of the profile's first event went.
func (r *Result) Top(opts TopOptions) (*TopTable, error) {
	if err := opts.Check(); err != nil {
		return nil, err
	}
	if opts.By == ByTime {
		const usual, most = 60, 100_000
		return r.topByTime(min(cmp.Or(opts.N, usual), most))
	}
	isKnown := func(t *space.Thread) bool { return t.Comm != "" || t.TID != 0 }
	if (opts.By == ByComm || opts.By == ByThread) && len(r.profile.Threads) > 0 && !slices.ContainsFunc(r.profile.Threads, isKnown) {
		return nil, fmt.Errorf("--by %s: the profile does not say which threads its samples are from", opts.By)
	}
	table := top.New(r.profile, top.By(cmp.Or(opts.By, ByFunction)))
	if opts.Sort == SortTotal {
		table.SortByTotal()
	}
	if opts.N > 0 {
		table.Keep(opts.N)
	}
	return table, nil
}
