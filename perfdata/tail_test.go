package perfdata_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/perfdata"
)

// The list at the end comes first, without the library and the name that came during the recording.
func TestListAtTheEnd(t *testing.T) {
	const mmap2, finishedInit, pipeHeader = 10, 82, 16
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	events := r.Pipe()
	mmap := func(time, start int, path string) {
		r.Kernel(mmap2, fakeperf.At{PID: 1, Time: time, Misc: fakeperf.User}, int32(1), int32(1), start, 0x1000, 0, 0, 0, 0, 0, path)
	}
	for time := 1; time <= 200; time++ {
		r.Sample(fakeperf.At{PID: 1, Time: time}, 0xa000, 1)
		if time == 150 {
			mmap(time, 0xb000, "/plugin")
			r.Comm(fakeperf.At{PID: 1, Time: time}, "renamed")
		}
		r.Round()
	}
	r.Add(finishedInit, 0)
	tail := len(r.Records)
	r.Comm(fakeperf.At{PID: 1}, "renamed")
	mmap(0, 0xa000, "/app")
	mmap(0, 0xb000, "/plugin")

	pipe := slices.Concat(events[:pipeHeader], r.Records[:tail], events[pipeHeader:], r.Records[tail:])
	for form, data := range map[string][]byte{"file": r.File(), "pipe": pipe} {
		reader, err := perfdata.NewReader(bytes.NewReader(data))
		if err != nil {
			t.Fatal(form, err)
		}
		var got []string
		samples := 0
		for record := reader.Next(); record != nil; record = reader.Next() {
			if record.Type == perfdata.RecordSample {
				samples++
			} else {
				got = append(got, fmt.Sprint(record.Type, " after ", samples))
			}
		}
		want := []string{"MMAP2 after 0", "MMAP2 after 150", "COMM after 150"}
		if !slices.Equal(got, want) || samples != 200 || !reader.ListedAtEnd || len(reader.Damage()) > 0 {
			t.Errorf("%s: %q among %d samples, want %q; damage %v", form, got, samples, want, reader.Damage())
		}
		reader.Close()
	}
}
