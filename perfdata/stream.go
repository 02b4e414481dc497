package perfdata

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// A stream is one file's or pipe's records on their way into the queue.
type stream struct {
	r      *Reader
	name   string
	layout fileLayout
	outer  input
	// inner has the records inside compressed records, from the first of those on.
	// Its decoder then draws on outer, through Read.
	inner   *input
	payload []byte

	survey    *survey // nil unless outer is mapped
	takesRuns bool    // from the survey

	// perf promises that nothing after a round's end is earlier than the latest
	// record of the round before.
	latest, lastRound, safe uint64
	// roundSize, if set, stands in for the markers that a directory's files lack.
	roundSize, roundBytes int
	// changes is set if the stream is the list that perf wrote at its end.
	changes map[change]bool
}

// scan queues a few records, and returns their size and whether there may be more.
func (s *stream) scan() (size int, more bool) {
	const batch = 64
	r, safe := s.r, s.safe
	for range batch {
		in := &s.outer
		if s.inner != nil {
			in = s.inner
		} else if n := s.takeRun(); n > 0 {
			return size + n, true
		}
		record := in.record()
		if record == nil || r.err != nil {
			s.finish()
			return size, false
		}
		s.accept(in, record)
		size += len(record)
		// Records go out at once, since a live stream may have nothing more for a long time.
		if s.safe != safe || r.queue.open.has(r.queue.open.limit) || r.queue.count >= maxWaitingRecords {
			break
		}
	}
	return size, true
}

// takeRun queues the run that the survey found here and returns its size, or else 0.
// It leaves any in the middle of which scan would stop, so the order never depends on the survey.
func (s *stream) takeRun() int {
	if s.survey == nil {
		return 0
	}
	r := s.r
	found, ok := s.survey.runAt(s.outer.offset)
	if !ok || !s.takesRuns || found.first <= r.queue.open.limit || r.queue.count+found.count >= maxWaitingRecords {
		return 0
	}
	s.outer.retireSpan()
	s.outer.consume(len(found.data))
	s.add(&s.outer, found)
	return len(found.data)
}

// Read hands the compressed payloads to the decoder. The decoder asks only when all
// it has made so far is queued, so the records between payloads keep their place.
func (s *stream) Read(p []byte) (int, error) {
	for len(s.payload) == 0 {
		record := s.outer.record()
		if record == nil || s.r.err != nil {
			return 0, io.EOF
		}
		s.accept(&s.outer, record)
	}
	n := copy(p, s.payload)
	s.payload = s.payload[n:]
	return n, nil
}

// isQueued reports whether Next returns the records of a type.
func isQueued(kind RecordType) bool {
	switch kind {
	case RecordSample, RecordMmap, RecordMmap2, RecordComm, RecordFork, RecordExit, RecordLost, RecordLostSamples,
		RecordSwitch, RecordSwitchCPUWide, RecordKsymbol, RecordCgroup, RecordDeferredChain:
		return true
	}
	return false
}

func (s *stream) accept(in *input, record []byte) {
	if kind := recordType(record); !isQueued(kind) {
		s.obey(in, kind, recordMisc(record), record[recordHeaderSize:len(record):len(record)])
		return
	}
	in.lent = true
	s.enqueue(in, record)
	s.roundBytes += len(record)
	if s.roundSize > 0 && s.roundBytes >= s.roundSize {
		s.endRound()
	}
}

func (s *stream) endRound() {
	s.safe, s.lastRound, s.roundBytes = max(s.safe, s.lastRound), s.latest, 0
}

func (s *stream) enqueue(in *input, record []byte) {
	r := s.r
	if len(r.Events) == 0 {
		r.err = errors.New("the recording has records but describes no event")
		return
	}
	kind, body := recordType(record), record[recordHeaderSize:]
	r.started = r.started || kind == RecordSample
	order := r.orderOf(r.eventOf(kind, body), kind, body)
	if order < r.forced && order != 0 && kind != RecordSample {
		r.overtaken++
	}
	if s.changes == nil || !s.isOutdated(record) {
		s.add(in, run{record, order, order, 1})
	}
}

func (s *stream) add(in *input, records run) {
	s.latest = max(s.latest, records.last)
	in.latest = max(in.latest, records.last)
	in.stage = s.r.queue.open.number
	s.r.queue.add(records)
}

// decode fills in a Record from its bytes.
func (h *Header) decode(r *Record, record []byte) {
	kind, body := recordType(record), record[recordHeaderSize:]
	e := h.eventOf(kind, body)
	layout, fields := &e.sample, body
	if kind != RecordSample {
		layout = &e.trailer
		at := max(len(body)-layout.size, 0)
		body, fields = body[:at], body[at:]
	}
	task := fieldAt(fields, layout.tid, math.MaxUint64)
	r.Type = kind
	r.misc = recordMisc(record)
	r.CPU = int32(fieldAt(fields, layout.cpu, math.MaxUint64))
	r.PID = int32(task)
	r.TID = int32(task >> 32)
	r.Time = timeAt(fields, layout.time)
	r.Event = e
	r.Body = body
}

// eventOf finds a record's event. All events keep their id at the same distance
// from the start of a sample, and from the end of any other record.
func (h *Header) eventOf(kind RecordType, body []byte) *Event {
	first := h.Events[0]
	if len(h.Events) == 1 {
		return first
	}
	at := first.sample.id
	if kind != RecordSample {
		if at = first.trailer.id; at >= 0 {
			at += len(body) - first.trailer.size
		}
	}
	if at >= 0 && at+8 <= len(body) {
		if e := h.byID[binary.LittleEndian.Uint64(body[at:])]; e != nil {
			return e
		}
	}
	return first
}

// obey acts on a record that perf itself wrote.
func (s *stream) obey(in *input, kind RecordType, misc uint16, body []byte) {
	r, c := s.r, cursor.New(body)
	switch kind {
	case recordFinishedRound:
		r.hasRounds = true
		s.endRound()
	case recordCompressed, recordCompressed2:
		if kind == recordCompressed2 {
			body = c.Bytes(c.U64())
		}
		if in == &s.outer {
			s.decompress(body)
		}
	case recordAttr:
		size := cursor.At(body, 4)
		if attr := c.Bytes(uint64(max(size.U32(), 64))); c.OK() && !r.started {
			r.err = r.addEvent(attr, c.Rest())
		}
	case recordEventType:
		config, name := c.U64(), string(cursor.Text(c.Rest()))
		for _, e := range r.Events {
			if e.Type == typeTracepoint && e.Config == config && name != "" && !r.started {
				e.Name = name
			}
		}
	case recordEventUpdate:
		const updateName = 2
		if what, e := c.U64(), r.byID[c.U64()]; what == updateName && e != nil && !r.started {
			e.Name = string(cursor.Text(c.Rest()))
		}
	case recordFeature:
		if bit := c.U64(); c.Len() > 0 && !r.started {
			r.parseFeature(bit, c.Rest())
		}
	case recordBuildID:
		r.addBuildID(misc, body)
	case recordTimeConv:
		r.clock = Clock{shift: c.U64() & 63, mult: c.U64(), zero: c.U64()}
	case recordTracingData:
		if len(body) <= 8 { // old versions of simpleperf put the payload inside the record
			in.skip(uint64(c.U32()))
		}
	case recordEventIDs:
		for c.Skip(8); c.Len() >= 16; {
			if index, id := c.U64(), c.U64(); index < uint64(len(r.Events)) {
				r.byID[id] = r.Events[index]
			}
		}
	case recordAuxtrace:
		in.skip(c.U64())
	}
}

func (s *stream) decompress(payload []byte) {
	s.payload = payload
	if s.inner != nil {
		return
	}
	s.survey = nil
	decoder, err := newZstd(s, 1, maxRecordWindow)
	if err != nil {
		s.r.err = err
		return
	}
	s.r.cleanup = append(s.r.cleanup, decoder.Close)
	s.inner = &input{source: decoder, memory: &s.r.memory}
}

// finish notes why the stream ended, if it was not whole.
func (s *stream) finish() {
	problem := s.outer.problem
	if problem == "" && s.inner != nil {
		// perf never ends its zstd frame.
		if err := s.inner.failure(); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			problem = fmt.Sprintf("compressed records are damaged (%v)", err)
		} else if s.inner.problem != "" {
			problem = "inside the compressed records, " + s.inner.problem
		}
	}
	if s.r.err != nil {
		return
	}
	left := s.outer.left()
	switch err := s.outer.failure(); {
	case err != nil:
		problem = problemInput(err)
	case s.layout.missing > 0 && problem != problemGarbage:
		problem = fmt.Sprintf("the file is cut short by at least %d bytes", s.layout.missing)
	case s.layout.unfinished && s.outer.offset > int64(s.layout.start):
		problem = "perf was killed or is still writing, so the recording is unfinished"
	case s.layout.featuresCut && problem == "":
		problem = "the file is cut short after its last record, so build ids and event names may be missing"
	}
	if problem != "" {
		s.r.damage = append(s.r.damage, Damage{File: s.name, Offset: s.outer.offset, Left: left, Problem: problem})
	}
}
