package perfdata

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
)

// A mark tells a sample by its time, and by its place in the file.
type mark struct {
	time  uint64
	place int32
}

// manyRounds makes a recording of several blocks, whose samples are padded with what looks like
// more samples, as the unused part of a stack copy is. If late, some break the promise of the rounds.
func manyRounds(seed uint64, late bool) (*fakeperf.Recording, []mark) {
	random := rand.New(rand.NewPCG(seed, 0))
	stale := fakeperf.New(basic)
	stale.Sample(fakeperf.At{Time: 1 << 30}, 0, 1)
	r := fakeperf.New(basic)
	r.Mmap(fakeperf.At{}, 0, 1, 0, "/first")
	var marks []mark
	for round := uint64(1); len(r.Records) < 6*blockSize; round++ {
		for range 3 { // CPUs
			time := round * 10000
			for range random.IntN(300) {
				time += random.Uint64N(30)
				m := mark{time, int32(len(marks))}
				if late && random.IntN(200) == 0 {
					m.time = 1 + random.Uint64N(time)
				}
				marks = append(marks, m)
				r.Sample(fakeperf.At{Time: int(m.time), TID: int(m.place)}, 0, 1, bytes.Repeat(stale.Records, random.IntN(2)*random.IntN(150)))
			}
		}
		r.Round()
	}
	return r, marks
}

// marksOf reads all samples, with some goroutines reading ahead, and refilling some bytes after each.
func marksOf(r *Reader, helpers, refill int) []mark {
	var (
		ended atomic.Bool
		group sync.WaitGroup
		marks []mark
	)
	for range helpers {
		group.Go(func() {
			for !ended.Load() {
				r.ReadAhead()
			}
		})
	}
	for record := r.Next(); record != nil; record = r.Next() {
		if record.Type == RecordSample {
			marks = append(marks, mark{record.Time, record.TID})
		}
		r.Refill(refill)
		r.Checkpoint()()
	}
	ended.Store(true)
	group.Wait()
	r.Close()
	return marks
}

func TestReadingAheadChangesNoOrder(t *testing.T) {
	for seed := range uint64(4) {
		late := seed%2 == 1
		recording, want := manyRounds(seed, late)
		slices.SortStableFunc(want, func(a, b mark) int { return cmp.Compare(a.time, b.time) })
		if late { // which cannot be sorted, but must be the same by every way of reading
			want = marksOf(readerOf(t, bytes.NewReader(recording.Pipe())), 0, 0)
		}
		path := filepath.Join(t.TempDir(), "perf.data")
		if err := os.WriteFile(path, recording.File(), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, refill := range []int{0, 1000, 1 << 20} {
			if !slices.Equal(marksOf(readerOf(t, bytes.NewReader(recording.Pipe())), 0, refill), want) {
				t.Errorf("seed %d: a stream that refills %d bytes has another order", seed, refill)
			}
			for helpers := range 2 {
				r, err := Open(path)
				if err != nil {
					t.Fatal(err)
				}
				if !slices.Equal(marksOf(r, helpers, refill), want) {
					t.Errorf("seed %d: a file with %d helpers that refills %d bytes has another order", seed, helpers, refill)
				}
			}
		}
	}
}

func TestSurveyFindsRecordsAfterOneOfOddLength(t *testing.T) {
	r := fakeperf.New(basic)
	r.Records = []byte{70, 0, 0, 0, 0, 0, 12, 0, 0, 0, 0, 0}
	for time := 1; len(r.Records) < 2*blockSize; time++ {
		r.Sample(fakeperf.At{Time: time}, 0, 1, make([]byte, 8000))
	}
	path := filepath.Join(t.TempDir(), "perf.data")
	if err := os.WriteFile(path, r.Pipe(), 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if runs := reader.streams[0].survey.runsIn(blockSize); len(runs) != 1 || runs[0].count < blockSize/8100 {
		t.Errorf("the second block has %d runs, want one with all its samples", len(runs))
	}
}

func TestLateRecordsHoldNoOtherBuffers(t *testing.T) {
	r := fakeperf.New(basic)
	for time := 1; len(r.Records) < 6*chunkSize; time++ {
		r.Sample(fakeperf.At{Time: time}, 0, 1, make([]byte, 8000))
	}
	r.Round()
	r.Round()
	samples := len(r.Records) / 8100
	r.Mmap(fakeperf.At{}, 0, 1, 0, "/late")
	reader := readerOf(t, bytes.NewReader(r.Pipe()))
	defer reader.Close()
	reader.Checkpoint()
	for range samples {
		reader.Next()
		reader.Refill(chunkSize)
	}
	reader.Checkpoint()()
	if free := len(reader.memory.free); free < 4 {
		t.Errorf("%d buffers are free, want those of the samples that were returned", free)
	}
}
