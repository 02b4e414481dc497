package perfdata

import (
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
)

// Mapping a file's pages and going from one header to the next is most of what reading costs.
// So blocks of a file are cut into runs ahead of the reader, by any goroutine. That takes a
// guess at where a block's first record is. The reader takes over a run only if it arrives at
// its very start, so a wrong guess costs time and nothing else.

const (
	blockSize   = 2 << 20 // divides spanSize
	blocksAhead = 8
)

// A survey finds the runs in the blocks of a mapped file.
type survey struct {
	data   []byte // the file, up to the end of its records
	header *Header
	window int64 // how many blocks may be ahead of the reader

	reached atomic.Int64 // the offset of a record in the block that the reader is in
	claimed atomic.Int64 // the first block that nobody has begun
	done    [blocksAhead]atomic.Pointer[block]
}

// A block has the runs whose records start in it.
type block struct {
	index int64
	runs  []run
}

// ReadAhead prepares a little of what Next will soon read, and reports false if there is
// nothing to do. It may be called from any goroutine, also while another is in Next.
func (r *Reader) ReadAhead() bool {
	if r.memory.doChore() {
		return true
	}
	s := r.survey.Load()
	return s != nil && s.step()
}

func (s *survey) step() bool {
	for {
		claimed, reached := s.claimed.Load(), s.reached.Load()/blockSize
		index := max(claimed, reached)
		if index >= reached+s.window || index*blockSize >= int64(len(s.data)) {
			return false
		}
		if s.claimed.CompareAndSwap(claimed, index+1) {
			s.done[index%blocksAhead].Store(&block{index, s.runsIn(int(index) * blockSize)})
			return true
		}
	}
}

func (s *survey) runsIn(from int) []run {
	end := from + min(blockSize, len(s.data)-from)
	touch(s.data[from:end])
	var runs []run
	for at := s.guessStart(from, end); at < end; {
		record := s.recordAt(at)
		if record == nil {
			break
		}
		prefetchAfter(s.data[at:], len(record))
		at += len(record)
		if kind := recordType(record); isQueued(kind) {
			time := s.header.orderOf(s.header.Events[0], kind, record[recordHeaderSize:])
			one := run{record, time, time, 1}
			if len(runs) == 0 || !runs[len(runs)-1].extend(one) {
				runs = append(runs, one)
			}
		}
	}
	return runs
}

// touch has the pages of data mapped, without which prefetching does nothing.
func touch(data []byte) {
	const faultAround = 64 << 10 // what Linux maps at one touch
	var sum byte
	for at := 0; at < len(data); at += faultAround {
		sum += data[at]
	}
	runtime.KeepAlive(sum)
}

// recordAt returns what looks like a record of perf's, or nil.
func (s *survey) recordAt(at int) []byte {
	const lastType = 127
	data := s.data[at:]
	if len(data) < recordHeaderSize {
		return nil
	}
	kind, size := binary.LittleEndian.Uint32(data), recordSize(data)
	if kind == 0 || kind > lastType || size < recordHeaderSize || size > len(data) {
		return nil
	}
	return data[:size]
}

// guessStart returns where the first record at or after from seems to be, or end.
func (s *survey) guessStart(from, end int) int {
	reached := int(s.reached.Load())
	if reached >= from {
		return reached
	}
	// The kernel's records are multiples of 8 bytes long, but those that perf puts before them need not be.
	for at := from + reached%8; at < end && at-from <= math.MaxUint16; at += 8 {
		if s.startsRecords(at) {
			return at
		}
	}
	return end
}

// startsRecords reports whether a few records in a row seem to start at an offset.
func (s *survey) startsRecords(at int) bool {
	const enough = 4
	for range enough {
		record := s.recordAt(at)
		if record == nil || len(record)%8 != 0 {
			return false
		}
		at += len(record)
	}
	return true
}

// runAt returns the run that starts at the reader's offset, if one was found.
func (s *survey) runAt(offset int64) (run, bool) {
	index := offset / blockSize
	if s.reached.Load()/blockSize != index {
		s.reached.Store(offset)
	}
	b := s.done[index%blocksAhead].Load()
	for b == nil || b.index != index {
		if !s.step() {
			return run{}, false
		}
		b = s.done[index%blocksAhead].Load()
	}
	left := cap(s.data[offset:]) // a run's capacity says where it starts
	for len(b.runs) > 0 && cap(b.runs[0].data) > left {
		b.runs = b.runs[1:]
	}
	if len(b.runs) == 0 || cap(b.runs[0].data) != left {
		return run{}, false
	}
	return b.runs[0], true
}

// timesLieAlike reports whether a record's time can be found without knowing its event.
func (h *Header) timesLieAlike() bool {
	first := h.Events[0]
	return !slices.ContainsFunc(h.Events, func(e *Event) bool {
		return e.sample.time != first.sample.time || e.trailer.time != first.trailer.time || e.trailer.size != first.trailer.size
	})
}

// startSurveys follows the header, since the events must not change under a survey.
func (r *Reader) startSurveys() {
	alike := r.timesLieAlike()
	for _, s := range r.streams {
		in := &s.outer
		if in.file == nil || s.inner != nil {
			continue
		}
		s.survey = &survey{
			data: in.file.Data[:s.layout.end], header: &r.Header,
			window: int64(max(blocksAhead/len(r.streams), 1)),
		}
		s.survey.reached.Store(in.offset)
		// Elsewhere each record must be looked at, but the pages are still mapped ahead.
		s.takesRuns = alike && s.changes == nil && s.roundSize == 0
	}
}
