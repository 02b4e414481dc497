package pprofenc

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/fold/foldtest"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
)

func TestBuildGivesWhatPprofParses(t *testing.T) {
	p := foldtest.New(model.Series{}, model.Series{})
	p.Columns = []model.Column{
		{Type: "samples", Unit: "count", Factors: []int8{1, 0}},
		{Type: "cpu\xff", Unit: "nanoseconds", Weights: true, Factors: []int8{1, -1}},
	}
	p.Default = 1
	p.Period = 250
	p.Start = time.Unix(1e9, 5)
	p.Duration = time.Second
	p.Comments = []string{"perf record", "bad \xff"}
	p.Mappings[0] = model.Mapping{File: "/bin/\xff", BuildID: "ab", Start: 0x1000, Limit: 0x2000, Offset: 16, Functions: true, Lines: true}
	p.Mappings[1] = model.Mapping{File: "[kernel.kallsyms]_text", Inlines: true}
	p.Threads = []*space.Thread{{PID: 7, TID: 8, Comm: "app\xff", Cgroup: "/web"}, {Comm: "swapper"}, {PID: -1, TID: -1}}
	foldtest.Add(p, stacks.Key{}, 2, 500, "main", "f|g\xff", "?", "k:read")
	foldtest.Add(p, stacks.Key{Thread: 1, End: frame.NoBinary, Guess: 1}, 1, 9, "k:idle")
	foldtest.Add(p, stacks.Key{}, 0, 0, "emptied")
	foldtest.Add(p, stacks.Key{Thread: 2, Series: 1}, 1, 3, "left out", "f")
	p.SiteLocations[len(p.SiteLocations)-1] = 0
	p.Functions[2] = model.Function{Name: "read", SystemName: "_Z4readv", File: "io.cc", StartLine: 3}
	p.Lines[2].Number = 12
	p.RootLocations = [][]uint32{{3}, nil, nil}
	for i := range samplesPerPart {
		foldtest.Add(p, stacks.Key{}, int64(i%100/99), 0, fmt.Sprint("f", i%50))
	}

	var encoded bytes.Buffer
	if _, err := Write(&encoded, p, 2); err != nil {
		t.Fatal(err)
	}
	want, err := pprof.Parse(&encoded)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Build(p, 2)
	if err != nil {
		t.Fatal(err)
	}
	if err := got.CheckValid(); err != nil {
		t.Error(err)
	}
	unexported := cmpopts.IgnoreUnexported(pprof.Profile{}, pprof.ValueType{}, pprof.Sample{}, pprof.Mapping{}, pprof.Location{}, pprof.Line{}, pprof.Function{})
	if diff := cmp.Diff(want, got, unexported, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-parsed +built:\n%s", diff)
	}
}
