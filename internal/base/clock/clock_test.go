package clock_test

import (
	"os"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/clock"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
)

func TestAnotherMachine(t *testing.T) {
	written := time.Unix(5000, 0)
	c := clock.Clock{Written: written, Last: 30e9}
	if earliest, latest := c.Bounds(10e9); !earliest.IsZero() || !latest.Equal(time.Unix(4980, 0)) {
		t.Errorf("by the file: %v to %v", earliest, latest)
	}
	c.Zero = time.Unix(1000, 0)
	if earliest, latest := c.Bounds(10e9); earliest.Round(time.Second).Unix() != 1010 || latest.Round(time.Second).Unix() != 1010 {
		t.Errorf("by the recorded clock: %v to %v", earliest, latest)
	}
}

// A program is mapped after one file is written and before another is, whatever became of the recording's own time.
func TestThisMachine(t *testing.T) {
	before, after := testenv.Temp(t, "before"), testenv.Temp(t, "after")
	reader, err := perfdata.Open(testenv.Record(t, nil, "sh", "-c", `: > "$1"; (exec sleep 0.2); : > "$2"`, "sh", before, after))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	var mapped uint64
	for r := reader.Next(); r != nil; r = reader.Next() {
		if r.Type == perfdata.RecordMmap2 {
			mapped = r.Time
		}
	}
	written := func(path string) time.Time {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		return info.ModTime()
	}
	c := clock.Clock{Local: true, Written: time.Now().Add(time.Minute)}
	earliest, latest := c.Bounds(mapped)
	if earliest.IsZero() || latest.Before(written(before)) || latest.After(written(after)) {
		t.Errorf("%v to %v, want within %v to %v", earliest, latest, written(before), written(after))
	}
}
