package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/perfdata"
)

func sourceOf(t *testing.T, recording []byte) *Source {
	t.Helper()
	reader, err := perfdata.NewReader(bytes.NewReader(recording))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reader.Close)
	modules := module.NewSet(t.Context(), find.Search{SymFS: t.TempDir()})
	t.Cleanup(modules.Close)
	return &Source{Reader: reader, Tracker: space.NewTracker(modules.Recording(reader, find.Origin{}), new(space.Threads), nil)}
}

const numberedSamples = 30 * batchItems

// numbered returns a stream, many buffers long, whose n-th sample in time has
// the address n and comes just after the mapping of that address. Two CPUs take turns.
func numbered() []byte {
	const round = 512
	r := fakeperf.New(fakeperf.Event{SampleType: fakeperf.Basic | fakeperf.Raw})
	for from := 0; from < numberedSamples; from += round {
		for n := from; n < from+round; n++ {
			r.Sample(fakeperf.At{PID: 1, Time: 2*n + 2}, n, 1, uint32(404), make([]byte, 404))
		}
		for n := from; n < from+round; n++ {
			r.Mmap(fakeperf.At{PID: 1, Time: 2*n + 1}, uint64(n), 1, 0, "//anon")
		}
		r.Round()
	}
	return r.Pipe()
}

func TestOrderForAnyNumberOfWorkers(t *testing.T) {
	recording := numbered()
	for _, jobs := range []int{1, 2, 7, 64} {
		var stale atomic.Int64
		walk := func(items []Item, out *[]uint64) {
			*out = (*out)[:0]
			for _, it := range items {
				var s perfdata.Sample
				if it.Record.Sample(&s); it.Space.Map.Find(s.IP) == nil || it.Space.Map.Find(s.IP+1) != nil {
					stale.Add(1)
				}
				if *out = append(*out, s.IP); s.IP%(3*batchItems) == 0 {
					runtime.Gosched() // so that later batches overtake this one
				}
			}
		}
		var got []uint64
		err := Run(t.Context(), sourceOf(t, recording), jobs, func() func([]Item, *[]uint64) { return walk },
			func(_ []Item, out *[]uint64) { got = append(got, *out...) })
		sorted := slices.IsSorted(got)
		if n := len(slices.Compact(got)); err != nil || !sorted || n != numberedSamples || stale.Load() > 0 {
			t.Errorf("%d jobs: %v; %d distinct samples, sorted: %v; %d with another time's mappings", jobs, err, n, sorted, stale.Load())
		}
	}
}

func TestRunStops(t *testing.T) {
	recording := numbered()
	for _, stage := range []string{"start", "read", "walk", "collect"} {
		for _, jobs := range []int{1, 4} {
			for _, how := range []string{"panic", "cancel"} {
				t.Run(fmt.Sprint(how, " in ", stage, " with ", jobs), func(t *testing.T) {
					ctx, cancel := context.WithCancelCause(t.Context())
					defer cancel(nil)
					var once atomic.Bool
					reach := func(s string) {
						if s != stage || once.Swap(true) {
							return
						}
						if how == "panic" {
							panic("on purpose")
						}
						cancel(errors.New("on purpose"))
					}
					source, collected := sourceOf(t, recording), 0
					source.Keep = func(*Item) bool { reach("read"); return true }
					err := Run(ctx, source, jobs, func() func([]Item, *int) {
						reach("start")
						return func([]Item, *int) { reach("walk") }
					}, func(items []Item, _ *int) { reach("collect"); collected += len(items) })
					if err == nil || !strings.Contains(err.Error(), "on purpose") {
						t.Errorf("error is %v", err)
					}
					if jobs == 1 && collected > batchItems {
						t.Errorf("went on for %d samples", collected)
					}
				})
			}
		}
	}
}

func TestHeldSamplesAreBounded(t *testing.T) {
	const deferChains = 1 << 38
	r := fakeperf.New(fakeperf.Event{SampleType: fakeperf.Basic | fakeperf.Callchain, Flags: deferChains})
	r.Sample(fakeperf.At{PID: 1}, 0, 1, fakeperf.Counted(fakeperf.Deferred, 7))
	const samples = maxHeld + 2*batchItems
	r.Records = bytes.Repeat(r.Records, samples)
	sizes := slices.DeleteFunc(batchSizes(t, r), func(n int) bool { return n == 0 })
	if want := []int{maxHeld + 1, samples - maxHeld - 1}; !slices.Equal(sizes, want) {
		t.Errorf("batches of %v samples, want %v", sizes, want)
	}
}

// Each sample here keeps a whole buffer of the stream alive.
func TestBatchesAreShortAmongSkippedData(t *testing.T) {
	r := fakeperf.New(fakeperf.Event{SampleType: fakeperf.Basic})
	const auxtrace, payload = 71, 1 << 20
	for range 100 {
		r.Sample(fakeperf.At{PID: 1}, 0, 1)
		r.Add(auxtrace, 0, payload, 0, 0, 0, 0)
		r.Records = append(r.Records, make([]byte, payload)...)
	}
	if sizes := batchSizes(t, r); slices.Max(sizes) > 70 {
		t.Errorf("batches of %v samples", sizes)
	}
}

func batchSizes(t *testing.T, r *fakeperf.Recording) (sizes []int) {
	t.Helper()
	err := Run(t.Context(), sourceOf(t, r.Pipe()), 1, func() func([]Item, *int) { return func([]Item, *int) {} },
		func(items []Item, _ *int) { sizes = append(sizes, len(items)) })
	if err != nil {
		t.Fatal(err)
	}
	return sizes
}
