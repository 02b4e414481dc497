package pipeline

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/clock"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/perfdata"
)

// perf writes no record when it stops, so in a recording of threads that are all blocked, the last
// record can be long before the end. A writing is what tells the end instead: when the file was
// created and last written, or when the stream was opened and ran dry.
type writing struct {
	began, ended time.Time
	size         int64
}

// finishing allows for what perf does after it stops recording: it reads the file through for build ids.
func (w writing) finishing() time.Duration {
	const atLeast, perByte = 500 * time.Millisecond, 5 * time.Nanosecond
	return atLeast + time.Duration(w.size)*perByte
}

// lastRecorded returns the latest record time at which perf is known to have been recording. boot is the wall-clock
// time at which record times were zero, and sleep is how long perf was to record for, or 0.
func (w writing) lastRecorded(first, last uint64, boot time.Time, sleep time.Duration) uint64 {
	// A copy begins after the records were made, and its times say nothing about them.
	if boot.IsZero() || w.began.IsZero() || first > last || w.began.After(boot.Add(time.Duration(first))) {
		return last
	}
	end := w.ended.Add(-w.finishing())
	if slept := w.began.Add(sleep); sleep > 0 && !slept.After(w.ended) { // or else perf was interrupted
		end = slept // the workload starts after the output is opened
	}
	return max(last, uint64(max(end.Sub(boot), 0)))
}

// end returns the latest time at which perf is known to have been recording, given a source that has read it all.
func (in *input) end(read *replay.Source) uint64 {
	if len(read.Reader.Damage()) > 0 { // the records that would end a wait may be missing
		return read.Latest
	}
	w := in.writing
	if in.written.IsZero() {
		w.ended = time.Now()
	}
	boot := bootTime(&in.reader.Header, read.Latest, w.ended)
	return w.lastRecorded(read.Earliest, read.Latest, boot, in.command.sleep())
}

// bootTime returns a wall-clock time no earlier than that at which record times were zero, or the zero time.
// It is reckoned from the record time near, since the two clocks drift apart.
func bootTime(h *perfdata.Header, near uint64, written time.Time) time.Time {
	if !h.Boot.IsZero() {
		return h.Boot
	}
	raw := localBoot(h.Kernel)
	if raw.IsZero() {
		return raw
	}
	named := slices.ContainsFunc(h.Events, func(e *perfdata.Event) bool { return e.NamedClock })
	here := clock.Clock{Local: true, Monotonic: named, Written: written}
	const measured = time.Second // bounds that are further apart are worse than the raw clock
	if earliest, latest := here.Bounds(near); !earliest.IsZero() && latest.Sub(earliest) < measured {
		return latest.Add(-time.Duration(near))
	}
	return raw
}

// fileWriting returns when a file was written, or nothing if perf is not what wrote it.
func (in *input) fileWriting(size int64) writing {
	path := in.path
	born, changed := fileTimes(path)
	// A copy onto an older file keeps that file's birth. Unlike a renaming, it changes the inode only by writing.
	output := in.command.output
	named := output == "" || output == "-" || path == Stdin || strings.Contains(path, filepath.Base(output))
	if !named && changed.Equal(in.written) {
		return writing{}
	}
	return writing{born, in.written, size}
}
