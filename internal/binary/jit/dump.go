package jit

import (
	"bytes"
	"math"
	"slices"
	"time"
)

// A Dump is a jitdump file: the code that a runtime placed at each address over time.
type Dump struct {
	PID     int32     // as the process knew itself
	Created time.Time // zero unless the runtime is V8, which alone gives the date
	Cycles  bool      // its times were cycle counts

	codes    []Code   // in order of arrival
	arrivals []uint64 // when each was loaded or moved
	index    index
	last     uint64 // the time of the latest record; 0 if the clock is unknown
}

// A Code is a compiled function at one address. Moving it makes another Code.
type Code struct {
	Index       int   // for Dump.Code
	PID         int32 // of the process that made it
	Start, Size uint64
	Bytes       []byte // the instructions, or nil if the runtime left them out

	name      []byte
	lines     []byte // the body of its line record, if any
	unwinding []byte // the body of its unwinding record, if any
	lineOff   uint64 // what the line record's addresses add to an offset in the code
	left      uint64 // when it was moved away, or never
}

const never = math.MaxUint64

// Name returns the name as the runtime wrote it. It allocates.
func (c *Code) Name() string { return string(c.name) }

// IsPython is the function of that name for the code's name. It does not allocate.
func (c *Code) IsPython() bool { return bytes.HasPrefix(c.name, []byte(pythonPrefix)) }

// Code returns the code whose Index this is, or nil.
func (d *Dump) Code(index int) *Code {
	if index < 0 || index >= len(d.codes) {
		return nil
	}
	return &d.codes[index]
}

// Find returns the code that was at addr at a time. It does not allocate.
//
// A time of 0 says that the sample's clock is not the dump's. The answer is
// then the last code at addr, provided that all code there was of one function.
func (d *Dump) Find(addr, time uint64) (*Code, bool) {
	if time == 0 || d.last == 0 {
		return d.findUntimed(addr)
	}
	arrived := len(d.codes)
	if time < d.last {
		arrived, _ = slices.BinarySearch(d.arrivals, time+1)
	}
	i := d.index.last(addr, arrived)
	if i < 0 || d.codes[i].left <= min(time, d.last) {
		return nil, false
	}
	return &d.codes[i], true
}

func (d *Dump) findUntimed(addr uint64) (*Code, bool) {
	i := d.index.last(addr, len(d.codes))
	if i < 0 || !d.index.agree(addr, 0, i, func(i int) []byte { return d.codes[i].name }) {
		return nil, false
	}
	return &d.codes[i], true
}

// Holds reports whether any code was ever at addr.
func (d *Dump) Holds(addr uint64) bool { return d.index.last(addr, len(d.codes)) >= 0 }

// Span returns the times of the first code and of the last record, or zeros if they are not known.
func (d *Dump) Span() (first, last uint64) {
	if d.last == 0 || len(d.arrivals) == 0 {
		return 0, 0
	}
	return d.arrivals[0], d.last
}
