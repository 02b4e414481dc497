package record

import (
	"encoding/binary"
	"errors"
	"os"
	"time"
)

// Each waking costs the program a little, and most mappings are made at its start.
const (
	firstInterval = 5 * time.Millisecond
	lastInterval  = 50 * time.Millisecond
)

// A flusher reads perf's output, and sees to it that a record reaches the conversion while its process still lives.
//
// By itself perf waits until a buffer is half full, so the flusher wakes it. And a record can be put in time order only
// two rounds later, while perf does not mark a round in which nothing happened; so the flusher marks those.
type flusher struct {
	perf     *perf
	interval time.Duration

	heard    bool   // something has come since the last waking
	unmarked bool   // something has come since our last mark
	mark     []byte // what is left of that
}

// begin starts the wakings. From then on, only Read may wait for perf's answers.
func (f *flusher) begin() {
	_ = f.perf.output.SetReadDeadline(time.Now().Add(firstInterval)) // a socket takes one
}

func (f *flusher) Read(p []byte) (int, error) {
	for len(f.mark) == 0 {
		n, err := f.perf.output.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			f.heard = true
			f.unmarked = true
			return n, err
		}
		f.wake()
	}
	n := copy(p, f.mark)
	f.mark = f.mark[n:]
	return n, nil
}

func (f *flusher) wake() {
	f.interval = min(max(f.interval+f.interval/8, firstInterval), lastInterval)
	_ = f.perf.output.SetReadDeadline(time.Now().Add(f.interval)) // if it is closed, Read says so
	if !f.perf.answered() {
		return
	}
	// perf answers only after a round that found nothing. If it has been silent since it was asked, this is where that round was.
	if f.unmarked && !f.heard && isEmpty(f.perf.output) {
		f.mark = finishedRound()
		f.unmarked = false
	}
	f.heard = false
	f.perf.tell("ping")
}

// finishedRound returns a PERF_RECORD_FINISHED_ROUND: its type, no flags, and its size.
func finishedRound() []byte {
	record := binary.NativeEndian.AppendUint32(nil, 68)
	record = binary.NativeEndian.AppendUint16(record, 0)
	return binary.NativeEndian.AppendUint16(record, 8)
}
