package jit

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

const (
	dumpMagic         = 0x4A695444
	dumpHeaderSize    = 40
	recordHeaderSize  = 16
	flagArchTimestamp = 1
	v8Padding         = 0xDEADBEEF // V8 fills the header's unused word with this

	codeLoad      = 0
	codeMove      = 1
	codeDebugInfo = 2
	codeUnwinding = 4
)

// An event is a load or a move record.
type event struct {
	time        uint64
	body, lines region
	unwinding   region
	move        bool
}

// A region is part of the file. Unlike a slice, it costs the garbage collector nothing.
type region struct{ from, to int }

func (r region) of(data []byte) []byte { return data[r.from:r.to] }

// ParseDump reads a jitdump file up to the first record that is not whole.
//
// If its times are cycle counts, cycles converts them to the recording's clock.
// If cycles is nil or fails, Find treats every time as 0.
func ParseDump(data []byte, cycles func(uint64) (uint64, bool)) (*Dump, error) {
	c := cursor.New(data)
	magic := c.U32()
	c.U32() // version
	headerSize := c.U32()
	c.U32() // machine
	fromV8 := c.U32() == v8Padding
	pid, created := int32(c.U32()), c.U64()
	flags := c.U64()
	c.Seek(uint64(max(headerSize, dumpHeaderSize)))
	switch {
	case magic == bits.ReverseBytes32(dumpMagic):
		return nil, errors.New("big-endian jitdump files are not supported")
	case magic != dumpMagic && len(data) >= 4:
		return nil, fmt.Errorf("not a jitdump file: it begins with %q", data[:4])
	case !c.OK():
		return nil, errors.New("the jitdump header is cut short")
	}

	events, last := readEvents(c, fromV8)
	byTime := func(a, b event) int { return cmp.Compare(a.time, b.time) }
	if !slices.IsSortedFunc(events, byTime) { // threads read the clock before they queue to write
		slices.SortStableFunc(events, byTime)
	}
	d := &Dump{PID: pid, Cycles: flags&flagArchTimestamp != 0, last: last}
	if date := time.UnixMicro(int64(created)); fromV8 && date.Year() > 2010 && date.Year() < 2200 {
		d.Created = date
	}
	if d.Cycles {
		d.convertTimes(events, cycles)
	}
	d.replay(data, events)
	removeLineBias(d.codes, fromV8)
	return d, nil
}

// readEvents returns the loads and moves, and the latest time of any record.
func readEvents(c cursor.Cursor, fromV8 bool) (events []event, last uint64) {
	// Lines come before their code, but another thread's records may come between.
	waiting := map[uint64]region{}
	var unwinding region // it names no code, and is for the next that is loaded
	for {
		kind, size, time := c.U32(), c.U32(), c.U64()
		if size < recordHeaderSize {
			break
		}
		from := c.Pos()
		record := cursor.New(c.Bytes(uint64(size - recordHeaderSize)))
		if !c.OK() {
			break
		}
		last = max(last, time)
		body := region{from, c.Pos()}
		if len(events) == cap(events) {
			events = slices.Grow(events, len(events)) // append's smaller steps would copy five times as much
		}
		switch kind {
		case codeDebugInfo:
			waiting[record.U64()] = body
		case codeUnwinding:
			if !fromV8 { // whose code has frame pointers, and tables for only some of its frames
				unwinding = body
			}
		case codeLoad:
			record.Skip(4 + 4 + 8) // pid, tid, vma
			start := record.U64()
			events = append(events, event{time: time, body: body, lines: waiting[start], unwinding: unwinding})
			unwinding = region{}
			delete(waiting, start)
		case codeMove:
			events = append(events, event{time: time, body: body, move: true})
		}
	}
	return events, last
}

func (d *Dump) convertTimes(events []event, cycles func(uint64) (uint64, bool)) {
	known := cycles != nil && d.last != 0
	convert := func(time *uint64) {
		if known {
			*time, known = cycles(*time)
		}
	}
	convert(&d.last)
	for i := range events {
		convert(&events[i].time)
	}
	if !known {
		d.last = 0
	}
}

// replay makes a Code of each event that is well formed.
func (d *Dump) replay(data []byte, events []event) {
	d.codes = make([]Code, 0, len(events))
	d.arrivals = make([]uint64, 0, len(events))
	spans := make([]span, 0, len(events))
	var latest map[uint64]int // by the runtime's number for the code; most never move any
	if slices.ContainsFunc(events, func(e event) bool { return e.move }) {
		latest = make(map[uint64]int, len(events))
	}
	for _, e := range events {
		c := cursor.New(e.body.of(data))
		pid := int32(c.U32())
		c.Skip(4 + 8) // tid, vma
		if e.move {
			c.U64() // old address
		}
		start, size, number := c.U64(), c.U64(), c.U64()
		var code Code
		if !e.move {
			code.name, code.lines, code.lineOff = c.CString(), e.lines.of(data), start
			code.PID = pid
			code.unwinding = e.unwinding.of(data)
			// The instructions end the record: some runtimes pad the name.
			if rest := c.Rest(); size <= uint64(len(rest)) {
				code.Bytes = rest[len(rest)-int(size):]
			}
		}
		if !c.OK() || start+size <= start {
			continue
		}
		if e.move {
			old, ok := latest[number]
			if !ok {
				continue
			}
			code = d.codes[old]
			d.codes[old].left = e.time
			if size != code.Size {
				code.Bytes = nil
			}
		}
		code.Index, code.Start, code.Size, code.left = len(d.codes), start, size, never
		if latest != nil {
			latest[number] = code.Index
		}
		d.codes = append(d.codes, code)
		d.arrivals = append(d.arrivals, e.time)
		spans = append(spans, span{start, start + size})
	}
	d.index = newIndex(spans)
}
