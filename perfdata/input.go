package perfdata

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/internal/base/prefetch"
)

const (
	chunkSize  = 2 << 20 // of a stream's buffers, which is one huge page; a record is at most 64 KiB
	spanSize   = 4 << 20 // of a mapped file's pages that are released together
	longRecord = 1 << 10 // such as a sample with a stack copy
)

// An input cuts a mapped file or a stream into records, without copying them.
type input struct {
	data   []byte // not yet consumed
	offset int64  // of data[0]
	memory *memory
	latest uint64 // of the records in the span that is being read
	stage  int    // of the last of them

	file     *mmap.File // if mapped
	spanFrom int

	source io.Reader // if streamed
	chunk  []byte    // the buffer that data lies in
	lent   bool      // a queued record points into chunk
	err    error     // why source ended

	problem string // why record returned nil, if the input did not end cleanly
}

const (
	problemCut     = "the last record is cut short"
	problemGarbage = "what follows is not a record"
)

func problemInput(err error) string {
	return fmt.Sprintf("the input is cut short or damaged (%v)", err)
}

// ignoredRecord, of no type, stands in for one that was skipped.
var ignoredRecord = make([]byte, recordHeaderSize)

// record returns the next record with its header, or nil at the end.
func (in *input) record() []byte {
	in.retireSpan()
	if len(in.data) < recordHeaderSize && !in.fill(recordHeaderSize) {
		if len(in.data) > 0 {
			in.problem = problemCut
		}
		return nil
	}
	kind, size := binary.LittleEndian.Uint32(in.data), int(binary.LittleEndian.Uint16(in.data[6:]))
	if kind > simpleperfRecords && kind <= lastSimpleperfRecord && in.data[4]|in.data[5] != 0 {
		// These keep the upper half of their size where others have misc. None that we read is so long.
		if in.skip(uint64(binary.LittleEndian.Uint16(in.data[4:]))<<16 | uint64(size)); in.problem != "" {
			return nil
		}
		return ignoredRecord
	}
	if kind == 0 || kind > 0xffff || size < recordHeaderSize {
		in.problem = problemGarbage
		return nil
	}
	if len(in.data) < size && !in.fill(size) {
		in.problem = problemCut
		return nil
	}
	prefetchAfter(in.data, size)
	record := in.data[:size]
	in.consume(size)
	return record
}

// retireSpan follows the queueing of all that was consumed.
func (in *input) retireSpan() {
	if to := int(in.offset) / spanSize * spanSize; in.file != nil && to > in.spanFrom {
		in.retire(span{file: in.file, from: in.spanFrom, to: to})
		in.spanFrom = to
	}
}

func (in *input) retire(s span) {
	s.latest = in.latest
	s.stage = in.stage
	in.latest = 0
	in.memory.retire(s)
}

// prefetchAfter fetches where the records after data's first are likely to be.
func prefetchAfter(data []byte, size int) {
	const (
		burst    = 512
		distance = 4 << 10
		guesses  = 3
		fields   = 56 // of a sample, up to its time and CPU
	)
	switch {
	case recordType(data) != RecordSample: // such as mappings, which come in bursts
		prefetch.Once(data[size:min(size+burst, len(data))])
	case size >= longRecord: // each is in a page of its own, and samples with a stack copy are mostly of one size
		for at := 2 * size; at < (2+guesses)*size && at+fields <= len(data); at += size {
			prefetch.Value(&data[at])
			prefetch.Value(&data[at+fields-1])
		}
	case len(data) >= distance+size:
		prefetch.Once(data[distance : distance+size])
	}
}

func (in *input) consume(n int) {
	in.data = in.data[n:]
	in.offset += int64(n)
}

// skip passes over a payload that follows a record.
func (in *input) skip(n uint64) {
	for n > 0 {
		if len(in.data) == 0 && !in.fill(1) {
			in.problem = problemCut
			return
		}
		step := min(n, uint64(len(in.data)))
		in.consume(int(step))
		n -= step
	}
}

// fill reads until data has n bytes, and reports whether it could.
func (in *input) fill(n int) bool {
	if in.source == nil || in.err != nil {
		return false
	}
	if cap(in.data) < n {
		// A buffer that held only what was skipped, such as a hardware trace, is used again at once.
		if in.lent {
			in.retire(span{chunk: in.chunk})
		}
		if in.lent || in.chunk == nil {
			chunk, err := in.memory.newChunk()
			if err != nil {
				in.err = err
				return false
			}
			in.chunk, in.lent = chunk, false
		}
		in.data = in.chunk[:copy(in.chunk, in.data)]
	}
	for len(in.data) < n && in.err == nil {
		var got int
		got, in.err = in.source.Read(in.data[len(in.data):cap(in.data)])
		in.data = in.data[:len(in.data)+got]
	}
	return len(in.data) >= n
}

// left counts the bytes that were not consumed, reading a stream to its end.
func (in *input) left() int64 {
	n := int64(len(in.data))
	if in.source != nil && in.err == nil {
		var rest int64
		rest, in.err = io.Copy(io.Discard, in.source)
		n += rest
	}
	return n
}

// failure returns why a stream ended, unless it just ran out.
func (in *input) failure() error {
	if errors.Is(in.err, io.EOF) {
		return nil
	}
	return in.err
}
