// Package fakerun counts made-up recordings, for the tests of what follows counting. It needs no perf and no root.
package fakerun

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
)

// Chains is a clock event whose samples have call chains.
var Chains = fakeperf.Event{Name: "cpu-clock", Type: 1, SampleType: fakeperf.Basic | fakeperf.Callchain}

// Chain appends a sample of the event Chains with a user chain, the innermost address first.
func Chain(r *fakeperf.Recording, at fakeperf.At, addresses ...any) {
	at.Misc = fakeperf.User
	r.Sample(at, addresses[0], 1, fakeperf.Counted(append([]any{fakeperf.InUser}, addresses...)...))
}

// Options says how to read.
type Options struct {
	Filter filter.Spec
	SymFS  string            // by default an empty folder
	Beside map[string]string // the texts of files in the recordings' folder, by name
}

// A Run is counted recordings, whose binaries stay open until the test ends.
type Run struct {
	*pipeline.Session
	*tally.Tally
}

// Count reads recordings into a tally.
func Count(t testing.TB, opts Options, recordings ...*fakeperf.Recording) Run {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	for name, text := range opts.Beside {
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	chosen, err := filter.New(opts.Filter)
	check(err)
	session := pipeline.New(t.Context(), pipeline.Config{Search: find.Search{SymFS: cmp.Or(opts.SymFS, t.TempDir())}, Filter: chosen, Jobs: 2})
	t.Cleanup(session.Close)
	run := Run{session, tally.New(chosen, nil)}
	for i, r := range recordings {
		path := filepath.Join(dir, fmt.Sprint(i, ".data"))
		check(os.WriteFile(path, r.Pipe(), 0o600))
		recording, err := pipeline.Read(session, path, run.Tally)
		check(err)
		run.End(recording)
	}
	return run
}

// Want checks the stacks by id. Each is written as its functions, the innermost first, and how it ended: "f main: complete".
func (r Run) Want(t testing.TB, want ...string) {
	t.Helper()
	var got []string
	for id := range r.Stacks.Len() {
		s := r.Stacks.At(id)
		var names []string
		for _, site := range r.Stacks.Frames(s) {
			names = append(names, symbolize.Describe(r.Sites.At(site), symbolize.Options{}).Function)
		}
		got = append(got, fmt.Sprintf("%s: %v", strings.Join(names, " "), s.End))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the stacks\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
