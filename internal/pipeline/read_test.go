package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
)

// A lister is a sink that writes a line for each sample.
type lister struct {
	wants   Wants
	refusal error
	lines   []string
}

func (l *lister) Wants() Wants       { return l.wants }
func (l *lister) Begin(Header) error { return l.refusal }

func (l *lister) NewObserver() Observer[int] {
	return func(_ *Sample, w Walk, depth *int) { *depth = len(w.Frames) }
}

func (l *lister) Add(samples []Sample, depths []int) {
	for i, s := range samples {
		line := fmt.Sprintf("at %d: kind %d", s.Time, s.Kind)
		if s.Kind == Sampled {
			line = fmt.Sprintf("at %d: #%d %s %s %v, depth %d = %d", s.Time, s.Number, s.Thread.Comm, s.Event.Name, s.Weights, len(s.Stack), depths[i])
		}
		l.lines = append(l.lines, line)
	}
}

func (l *lister) read(t *testing.T, r *fakeperf.Recording, spec filter.Spec) (Recording, error) {
	t.Helper()
	chosen, err := filter.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	s := New(t.Context(), Config{Search: find.Search{SymFS: t.TempDir()}, Filter: chosen, Jobs: 3, Stdin: bytes.NewReader(r.Pipe())})
	defer s.Close()
	return Read(s, Stdin, l)
}

var switches = fakeperf.Event{Name: "cs", Type: 1, Config: 3, SampleType: fakeperf.Basic | fakeperf.Callchain, Flags: 1 << 26}

func TestSamplesComeInOrderWithTheirNotes(t *testing.T) {
	const samples = 5000 // several batches
	r := fakeperf.App(switches)
	var want []string
	for n := range samples {
		chain := []any{fakeperf.InUser, 0xa010, 0xb010, 0xc010}[:2+n%3]
		r.Sample(fakeperf.At{PID: 1, Time: 10 + n, Misc: fakeperf.User}, 0xa010, 2*n, fakeperf.Counted(chain...))
		want = append(want, fmt.Sprintf("at %d: #%d app cs [{0 %d}], depth %d = %[4]d", 10+n, n, 2*n, 1+n%3))
	}
	var sink lister
	got, err := sink.read(t, r, filter.Spec{})
	if err != nil || got.Name != "stdin" || !got.Stream || got.Samples != samples || got.Span.Duration() != samples-1 {
		t.Errorf("got %+v, %v", got, err)
	}
	if !slices.Equal(sink.lines, want) {
		t.Errorf("got %d samples, or wrong ones", len(sink.lines))
	}
}

func TestWaitThatStartsBeforeTheFiltersTime(t *testing.T) {
	const switchRecord, out = 14, 1 << 13
	r := fakeperf.App(switches)
	chain := fakeperf.Counted(fakeperf.InUser, 0xa010)
	r.Sample(fakeperf.At{PID: 1, Time: 1, Misc: fakeperf.User}, 0xa010, 1, chain)
	r.Kernel(switchRecord, fakeperf.At{PID: 1, Time: 2, Misc: out})
	r.Kernel(switchRecord, fakeperf.At{PID: 1, Time: 8})
	r.Sample(fakeperf.At{PID: 1, Time: 9, Misc: fakeperf.User}, 0xa010, 1, chain)
	const counted = "at 9: #0 app cs [{0 1}], depth 1 = 1"
	for wanted, want := range map[bool][]string{
		false: {counted},
		true:  {"at 1: #0 app cs [], depth 1 = 1", fmt.Sprint("at 2: kind ", Blocked), fmt.Sprint("at 8: kind ", Resumed), counted},
	} {
		sink := lister{wants: Wants{Switches: wanted}}
		if _, err := sink.read(t, r, filter.Spec{Time: "0.000000005,"}); err != nil || !slices.Equal(sink.lines, want) {
			t.Errorf("got %q, %v; want %q", sink.lines, err, want)
		}
	}
}

func TestSinkMayRefuseARecording(t *testing.T) {
	sink := lister{refusal: errors.New("no")}
	if _, err := sink.read(t, fakeperf.App(switches), filter.Spec{}); !errors.Is(err, sink.refusal) {
		t.Errorf("got %v", err)
	}
}
