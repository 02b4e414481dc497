package testenv

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// tryPerf returns what perf says if it is not allowed to record the whole system.
var tryPerf = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("perf", "record", "-a", "-e", "cpu-clock", "--no-buildid", "--no-bpf-event", "-o", os.DevNull, "true").CombinedOutput()
})

// NeedToRecord ends the test unless perf may record anything here, which in practice takes root.
func NeedToRecord(t testing.TB) {
	t.Helper()
	Need(t, "perf")
	if out, err := tryPerf(); err != nil {
		Unavailable(t, "perf cannot record here: %v\n%s", err, out)
	}
}

// Record runs command under perf record with the given flags and returns the
// recording's path. The event is cpu-clock, which virtual machines have too.
// Nothing is added to the user's build id cache.
func Record(t testing.TB, flags []string, command ...string) string {
	t.Helper()
	NeedToRecord(t)
	path := Temp(t, "perf.data")
	args := []string{"record", "-e", "cpu-clock", "--no-buildid-cache", "--no-bpf-event", "-o", path}
	if os.Geteuid() == 0 {
		// Only root may lock a buffer large enough to lose nothing.
		args = append(args, "-m", "16M")
	}
	Run(t, "perf", slices.Concat(args, flags, []string{"--"}, command)...)
	return path
}

var sampleRecords = regexp.MustCompile(`\bSAMPLE events: +(\d+)`)

// Samples returns the number of samples that perf finds in a recording.
func Samples(t testing.TB, path string) int64 {
	t.Helper()
	stats := Run(t, "perf", "report", "--stats", "-i", path)
	m := sampleRecords.FindStringSubmatch(stats)
	if m == nil {
		t.Fatalf("no samples in %s:\n%s", path, stats)
	}
	n, err := strconv.ParseInt(m[1], 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}
