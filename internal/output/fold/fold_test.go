package fold_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/output/fold/foldtest"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

var (
	cpu    = model.Series{Name: "cpu-clock"}
	offCPU = model.Series{Name: "off-cpu", Derived: true}
)

func wantLines(t rapid.TB, p *model.Profile, want ...string) {
	t.Helper()
	wantValues(t, p, fold.Auto, want...)
}

func wantValues(t rapid.TB, p *model.Profile, value fold.Value, want ...string) {
	t.Helper()
	var out strings.Builder
	if err := fold.Write(&out, p, value, 3); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(append(want, ""), strings.Split(out.String(), "\n")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestWrite(t *testing.T) {
	p := foldtest.New(cpu)
	foldtest.Add(p, stacks.Key{}, 1, 10, "main", "work|leaf")
	foldtest.Add(p, stacks.Key{Thread: 1}, 2, 20, "main", "work", "k:leaf")
	foldtest.Add(p, stacks.Key{}, 4, 40, "main", "?")
	foldtest.Add(p, stacks.Key{}, 0, 0, "main", "emptied")
	foldtest.Add(p, stacks.Key{End: frame.Root + 1, Guess: 1}, 5, 50, "work")
	foldtest.Add(p, stacks.Key{}, 6, 60)
	wantLines(t, p, "[no frames] 6", "[incomplete: test];[guessed: test];work 5", "main;app+0x40 4", "main;work;leaf 3")
}

func TestNamesCannotBreakLines(t *testing.T) {
	p := foldtest.New(model.Series{Name: "e;1\n"}, cpu)
	foldtest.Add(p, stacks.Key{}, 1, 1, "a;b", "two\nlines\r", "bad\xff", `</script>"é"`)
	foldtest.Add(p, stacks.Key{}, 2, 2, "a:b", "two\x00lines\x1b", "bad\xfe", `</script>"é"`)
	wantLines(t, p, `[e:1�];a:b;two�lines�;bad�;</script>"é" 3`)
}

func TestEvents(t *testing.T) {
	build := func(series ...model.Series) *model.Profile {
		p := foldtest.New(series...)
		for i := range series {
			foldtest.Add(p, stacks.Key{Series: uint16(i)}, int64(i+1), int64(i+1)*7500, "main", "f")
		}
		return p
	}
	wantLines(t, build(offCPU), "main;f 7")
	wantLines(t, build(offCPU, cpu), "main;f 2")
	wantLines(t, build(cpu, offCPU, model.Series{Name: "faults"}), "[cpu-clock];main;f 1", "[faults];main;f 3")
}

func TestValues(t *testing.T) {
	p := foldtest.New(cpu, model.Series{Name: "faults"}, offCPU)
	foldtest.Add(p, stacks.Key{}, 3, 3000, "a")
	foldtest.Add(p, stacks.Key{}, 1, 1000, "b")
	foldtest.Add(p, stacks.Key{Series: 1}, 9, 18, "a")
	foldtest.Add(p, stacks.Key{Series: 2}, 2, 12345, "a")
	wantLines(t, p, "[cpu-clock];a 3", "[faults];a 9", "[cpu-clock];b 1")
	wantValues(t, p, fold.Weight, "[cpu-clock];a 3000", "[faults];a 18", "[cpu-clock];b 1000")

	foldtest.Add(p, stacks.Key{Series: 1}, 1, 500, "b")
	wantLines(t, p, "[cpu-clock];a 3000", "[faults];a 18", "[cpu-clock];b 1000", "[faults];b 500")
	wantValues(t, p, fold.Samples, "[cpu-clock];a 3", "[faults];a 9", "[cpu-clock];b 1", "[faults];b 1")

	if err := fold.Write(io.Discard, foldtest.New(offCPU), fold.Samples, 1); err == nil {
		t.Error("time off the CPU was written as samples")
	}
}

// With so few names, stacks are often equal, or prefixes of each other.
func TestAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, counts := foldtest.New(cpu), map[string]int{}
		stack := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 6)
		for i, names := range rapid.SliceOfN(stack, 0, 200).Draw(t, "stacks") {
			foldtest.Add(p, stacks.Key{}, int64(i+1), 0, names...)
			counts[strings.Join(names, ";")] += i + 1
		}
		wantCounts(t, p, counts)
	})
}

func TestEnoughStacksToFoldInParallel(t *testing.T) {
	p, counts := foldtest.New(cpu), map[string]int{}
	for i := range 70_001 {
		names := []string{fmt.Sprint(i % 7), fmt.Sprint(i % 10), fmt.Sprintf("%03d", i%101)}
		foldtest.Add(p, stacks.Key{}, int64(i%3), 0, names...)
		counts[strings.Join(names, ";")] += i % 3
	}
	wantCounts(t, p, counts)
}

func wantCounts(t rapid.TB, p *model.Profile, counts map[string]int) {
	t.Helper()
	var want []string
	for _, line := range slices.Sorted(maps.Keys(counts)) {
		want = append(want, fmt.Sprint(line, " ", counts[line]))
	}
	wantLines(t, p, want...)
}

func TestWriteReportsFailure(t *testing.T) {
	p := foldtest.New(cpu)
	foldtest.Add(p, stacks.Key{}, 1, 1, "main")
	r, w := io.Pipe()
	r.Close()
	if err := fold.Write(w, p, fold.Auto, 1); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
