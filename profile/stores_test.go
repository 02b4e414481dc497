package profile_test

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// storeObjections returns the rules that a profile breaks: those of Pyroscope's
// pkg/validation and Parca's ValidatePprofProfile, and of the query syntax that both have.
func storeObjections(t *testing.T, recording []byte) (broken []string) {
	t.Helper()
	result, err := profile.Convert(t.Context(), profile.Options{Stdin: bytes.NewReader(recording), BuildIDDir: t.TempDir()}, "-")
	if err != nil {
		t.Fatal(err)
	}
	p := outcome{Result: result}.pprof(t) // which checks the string table, and that each id and value is there
	need := func(holds bool, rule string) {
		if !holds {
			broken = append(broken, rule)
		}
	}
	need(len(p.Sample) > 0 && p.PeriodType.Type != "", "samples and a period type")
	for _, column := range append([]*pprof.ValueType{p.PeriodType}, p.SampleType...) {
		need(!strings.ContainsAny(column.Type+column.Unit, "-:"), "no - or : in "+column.Type)
	}
	for i, m := range p.Mapping {
		need(m.ID == uint64(i+1), "mapping ids in sequence")
	}
	for i, f := range p.Function {
		need(f.ID == uint64(i+1), "function ids in sequence")
	}
	for i, l := range p.Location {
		need(l.ID == uint64(i+1), "location ids in sequence")
	}
	labelName := regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]*$`)
	for _, s := range p.Sample {
		need(len(s.Label)+len(s.NumLabel) <= 100, "at most 100 labels")
		for name := range s.Label {
			need(labelName.MatchString(name), "a Prometheus name for the label "+name)
		}
	}
	need(utf8.ValidString(p.String()), "all strings in UTF-8")
	return broken
}

func TestFleetRecipeSuitsStores(t *testing.T) {
	testenv.NeedToRecord(t)
	manual, err := os.ReadFile("../docs/workflows.md")
	recipe := regexp.MustCompile(`perf (record -a .*) -- sleep 60 \| perfunwind -q -o \S+ -\n`).FindSubmatch(manual)
	if recipe == nil {
		t.Fatal("the manual has no such recipe", err)
	}
	recording := testenv.Run(t, "perf", append(strings.Fields(string(recipe[1])), "--", "sleep", "0.2")...)
	checkSame(t, nil, storeObjections(t, []byte(recording)))
}

func TestStoresAndNames(t *testing.T) {
	recording := func(event fakeperf.Event) []byte {
		r := fakeperf.App(event)
		r.Comm(fakeperf.At{PID: 1}, "cut in a rune \xc3")
		r.Mmap(fakeperf.At{PID: 1, Misc: fakeperf.User}, 0xd000, 0x1000, 0, "/caf\xe9")
		fakerun.Chain(r, fakeperf.At{PID: 1, Time: 1}, 0xd010)
		return r.Pipe()
	}
	checkSame(t, nil, storeObjections(t, recording(fakerun.Chains)))
	faults := fakeperf.Event{Name: "page-faults", Type: 1, Config: 2, SampleType: fakerun.Chains.SampleType}
	checkSame(t, []string{"no - or : in page-faults", "no - or : in page-faults"}, storeObjections(t, recording(faults)))
	faults.Name = "page_faults" // by perf's term name=
	checkSame(t, nil, storeObjections(t, recording(faults)))
}
