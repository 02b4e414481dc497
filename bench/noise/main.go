// Noise measures how often "perfunwind diff --normalize --fail-above 1" fails for equal
// runs of real programs, and how often it finds a regression of 3% that is planted in one of them.
//
//	go run ./bench/noise DIR
//
// It needs perf, xz, sqlite3, perl and gcc. Their profiles are kept in DIR, and used again.
package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/profile"
)

const (
	gate    = 1    // percent
	planted = 0.03 // of the total
)

// A score counts pairs of runs.
type score struct {
	pairs, falseAlarms int
	fresh, hot         found // for a regression in a new function, and in one of the ten hottest
}

type found struct{ first, failed int }

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: noise DIR")
	}
	dir := os.Args[1]
	check(os.MkdirAll(dir, 0o755))
	fmt.Printf("%-8s %6s %13s %24s %24s\n", "", "pairs", "false alarms", "new: first, fails gate", "hot: first, fails gate")
	var all score
	for _, p := range programs {
		paths, err := p.profiles(dir)
		check(err)
		var own score
		measure(paths, &own, &all)
		own.print(p.name)
	}
	all.print("all")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (s *score) print(name string) {
	fmt.Printf("%-8s %6d %13d %17d %6d %17d %6d\n", name, s.pairs, s.falseAlarms, s.fresh.first, s.fresh.failed, s.hot.first, s.hot.failed)
}

// measure adds every ordered pair of runs to the scores.
func measure(paths []string, scores ...*score) {
	const freshName = "planted"
	var results []*profile.Result
	for _, path := range paths {
		result, err := profile.Convert(context.Background(), profile.Options{}, path)
		check(err)
		results = append(results, result)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, after := range results {
		hottest, err := after.Top(profile.TopOptions{N: 10})
		check(err)
		withFresh := plant(after, freshName)
		for _, before := range results {
			if before == after {
				continue
			}
			hotName := hottest.Rows[random.IntN(len(hottest.Rows))].Name
			equal := compare(before, after)
			fresh := compare(before, withFresh)
			hot := compare(before, plant(after, hotName))
			for _, s := range scores {
				s.pairs++
				s.falseAlarms += min(len(equal.Grown(gate)), 1)
				s.fresh.add(fresh, freshName)
				s.hot.add(hot, hotName)
			}
		}
	}
}

func compare(before, after *profile.Result) *profile.DiffTable {
	table, err := profile.Diff(before, after, profile.DiffOptions{Normalize: true})
	check(err)
	return table
}

func (f *found) add(table *profile.DiffTable, name string) {
	if table.Rows[0].Name == name {
		f.first++
	}
	if slices.ContainsFunc(table.Grown(gate), func(r profile.DiffRow) bool { return r.Name == name }) {
		f.failed++
	}
}

// plant returns a run with more samples in a function.
func plant(run *profile.Result, name string) *profile.Result {
	p, err := run.Profile()
	check(err)
	function := &pprof.Function{Name: name}
	function.ID = 1 + slices.MaxFunc(p.Function, func(a, b *pprof.Function) int { return cmp.Compare(a.ID, b.ID) }).ID
	location := &pprof.Location{Line: []pprof.Line{{Function: function}}}
	location.ID = 1 + slices.MaxFunc(p.Location, func(a, b *pprof.Location) int { return cmp.Compare(a.ID, b.ID) }).ID
	count := int64(planted * float64(run.Stats.Samples))
	p.Function = append(p.Function, function)
	p.Location = append(p.Location, location)
	p.Sample = append(p.Sample, &pprof.Sample{Location: []*pprof.Location{location}, Value: []int64{count, count * p.Period}})

	var encoded bytes.Buffer
	check(p.WriteUncompressed(&encoded))
	result, err := profile.Convert(context.Background(), profile.Options{Stdin: &encoded}, "-")
	check(err)
	return result
}
