//go:build linux

package profile_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

func bytesOfFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// checkLeaks returns a function that fails the test if more is held than now.
func checkLeaks(t *testing.T) func() {
	type held struct{ goroutines, descriptors, mappedFiles int }
	now := func() held {
		descriptors, _ := os.ReadDir("/proc/self/fd")
		return held{runtime.NumGoroutine(), len(descriptors), len(regexp.MustCompile(` /.*`).FindAll(bytesOfFile(t, "/proc/self/maps"), -1))}
	}
	percent := debug.SetGCPercent(-1) // a collection would close forgotten files
	before := now()
	return func() {
		t.Helper()
		defer debug.SetGCPercent(percent)
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
			after := now()
			if after.goroutines <= before.goroutines && after.descriptors <= before.descriptors && after.mappedFiles <= before.mappedFiles {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("held %+v before, and %+v after", before, after)
			}
		}
	}
}

func TestLibraryLeaksNothing(t *testing.T) {
	data := bytesOfFile(t, demoRecording)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatal("cannot compress")
	}
	defer checkLeaks(t)()
	for _, c := range []struct {
		paths  []string
		stdin  []byte
		filter profile.Filter
		fails  bool
	}{
		{paths: []string{demoRecording, demoRecording}},
		{paths: []string{"-"}, stdin: data},
		{paths: []string{"-"}, stdin: zipped.Bytes()},
		{paths: []string{"-"}, stdin: data[:50], fails: true},
		{paths: []string{"-"}, stdin: data, filter: profile.Filter{Comm: "nobody"}, fails: true},
		{paths: []string{demoRecording, "absent.data"}, fails: true},
		{paths: []string{demoRecording, "library_test.go"}, fails: true},
	} {
		opts := profile.Options{SymFS: demoRoot, Jobs: 4, Stdin: bytes.NewReader(c.stdin), Filter: c.filter}
		result, err := profile.Convert(t.Context(), opts, c.paths...)
		if err == nil {
			_, err = result.WriteTo(io.Discard)
		}
		if (err != nil) != c.fails {
			t.Errorf("%v with %d bytes of stdin: %v", c.paths, len(c.stdin), err)
		}
	}
	opts := profile.Options{SymFS: demoRoot, Jobs: 4}
	_, _, compareErr := profile.Compare(t.Context(), opts, demoRecording)
	_, inspectErr := profile.Inspect(t.Context(), opts, demoRecording)
	_, sampleErr := profile.InspectSample(t.Context(), opts, demoRecording, 3)
	if err := errors.Join(compareErr, inspectErr, sampleErr); err != nil {
		t.Error(err)
	}
}

func TestLibraryStopsInEachStage(t *testing.T) {
	defer checkLeaks(t)()
	for _, stop := range []string{"unwinding", "naming"} {
		ctx, cancel := context.WithCancel(t.Context())
		opts := profile.Options{SymFS: demoRoot, Progress: func(stage string, _, _ int64) {
			if stage == stop {
				cancel()
			}
		}}
		if result, err := profile.Convert(ctx, opts, demoRecording); result != nil || !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled while %s: %v", stop, err)
		}
		cancel()
	}
}

// A stall is a stream that falls silent. The first read of it cancels the conversion.
type stall struct {
	cancel func()
	end    chan struct{}
}

func (s stall) Read([]byte) (int, error) {
	s.cancel()
	<-s.end
	return 0, io.EOF
}

func TestLibraryStopsOnSilentStdin(t *testing.T) {
	piped := testenv.Run(t, "perf", "inject", "-i", demoRecording, "-o", "-")
	defer checkLeaks(t)()
	for name, start := range map[string][]byte{"nothing": nil, "file form": bytesOfFile(t, demoRecording), "pipe form": []byte(piped)} {
		ctx, cancel := context.WithCancel(t.Context())
		silence := stall{cancel, make(chan struct{})}
		opts := profile.Options{SymFS: demoRoot, Stdin: io.MultiReader(bytes.NewReader(start), silence)}
		if _, err := profile.Convert(ctx, opts, "-"); !errors.Is(err, context.Canceled) {
			t.Errorf("after %s: %v", name, err)
		}
		close(silence.end)
	}
}

func TestLibraryReadsAndLeavesAFIFO(t *testing.T) {
	fifo, data := testenv.Temp(t, "fifo"), bytesOfFile(t, demoRecording)
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	defer checkLeaks(t)()
	go func() { _ = os.WriteFile(fifo, data, 0) }()
	if got := convertRecording(t, fifo, profile.Options{}).Stats.Samples; got != 129 {
		t.Errorf("%d samples", got)
	}

	ctx, cancel := context.WithCancel(t.Context())
	writer := make(chan *os.File)
	go func() {
		file, _ := os.OpenFile(fifo, os.O_WRONLY, 0)
		_, _ = file.Write(data[:100])
		cancel()
		writer <- file
	}()
	if _, err := profile.Convert(ctx, profile.Options{}, fifo); !errors.Is(err, context.Canceled) {
		t.Errorf("with a silent writer: %v", err)
	}
	_ = (<-writer).Close()
}
