//go:build linux

package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
)

// A recording is a workload's perf.data.
type recording struct {
	path    string
	samples int64 // as perf counts them
}

// recording returns w's recording, making it if the cache has none.
func (b *bench) recording(w workload) (recording, error) {
	dir := filepath.Join(b.dir, w.name)
	// The count is written last, so it also marks a finished recording.
	countFile := filepath.Join(dir, "samples")
	rec := recording{path: filepath.Join(dir, "perf.data")}
	if text, err := os.ReadFile(countFile); err == nil {
		rec.samples, err = strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		return rec, err
	}
	log.Printf("recording %s", w.name)
	var err error
	if rec.samples, err = b.record(w, dir); err != nil {
		return rec, err
	}
	return rec, os.WriteFile(countFile, fmt.Appendln(nil, rec.samples), 0o644)
}

// record makes dir/perf.data and returns its sample count.
func (b *bench) record(w workload, dir string) (int64, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return 0, err
	}
	if w.tree.Functions > 0 {
		if err := os.WriteFile(filepath.Join(dir, "tree.c"), []byte(calltree.Generate(w.tree).Source()), 0o644); err != nil {
			return 0, err
		}
	}
	output, redirect := "perf.data", ""
	if w.form == piped {
		output, redirect = "-", "> perf.data"
	}
	// With perf's default buffer, most samples would be lost at these rates.
	script := fmt.Sprintf(`%s
rm -f perf.data
perf record -e cpu-clock -m 128M --no-buildid-cache %s -o %s -- %s %s
perf report --stats -i perf.data`, w.prepare, w.record, output, w.command, redirect)
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "PROGRAMS="+filepath.Join(b.module, "bench", "programs"), "PYTHON="+b.python)
	stats, err := capture(cmd)
	if err != nil {
		return 0, err
	}
	samples := statistic(stats, `SAMPLE events: +(\d+)`)
	if samples == 0 {
		return 0, fmt.Errorf("perf recorded no samples:\n%s", stats)
	}
	// LOST means that the buffer overflowed. Some kernels drop a few samples
	// even when it has not, which shows only in the event's own total.
	overflows := statistic(stats, `LOST events: +(\d+)`)
	if dropped := statistic(stats, `LOST_SAMPLES events: +(\d+)\n`); overflows > 0 || dropped > samples/100 {
		return 0, fmt.Errorf("perf lost samples; record again on a quieter machine:\n%s", stats)
	}
	return samples, nil
}

// statistic returns the number that pattern finds in perf report --stats, or 0.
func statistic(stats []byte, pattern string) int64 {
	m := regexp.MustCompile(pattern).FindSubmatch(stats)
	if m == nil {
		return 0
	}
	n, _ := strconv.ParseInt(string(m[1]), 10, 64) // the pattern admits only digits
	return n
}

// capture runs cmd and returns its stdout, or an error that holds its stderr.
func capture(cmd *exec.Cmd) ([]byte, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, strings.TrimSpace(stderr.String()))
	}
	return out, nil
}
