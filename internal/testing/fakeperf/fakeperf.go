// Package fakeperf writes recordings for tests: those that need hardware or a
// perf that is not at hand, and those that must be wrong in one exact way.
//
// It shares no code with the reader. Its numbers are from linux/perf_event.h.
package fakeperf

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// Bits of sample_type. Basic is the fields that Recording.Sample writes itself.
const (
	Basic       = 1<<16 | 1<<0 | 1<<1 | 1<<2 | 1<<8 // IDENTIFIER, IP, TID, TIME and PERIOD
	Read        = 1 << 4
	Callchain   = 1 << 5
	Raw         = 1 << 10
	BranchStack = 1 << 11
	RegsUser    = 1 << 12
	StackUser   = 1 << 13
)

// Modes, for a record's misc field.
const (
	Kernel      = 1
	User        = 2
	GuestKernel = 4
	GuestUser   = 5
)

// Context markers in a call chain.
const (
	InKernel      = -128
	InUser        = -512
	Deferred      = -640
	InGuestKernel = -2176
)

// An Event is a perf_event_attr with sample_id_all set. Its id is its index plus one.
type Event struct {
	Name                           string
	Type                           uint32
	Config, Period, Flags          uint64
	SampleType, ReadFormat         uint64
	BranchType, UserRegs, IntrRegs uint64
}

// A Recording is a header and the records added so far.
type Recording struct {
	Events  []Event
	Machine string
	Command []string // perf's command line, which only the pipe form holds
	Records []byte
}

// New returns an empty x86-64 recording.
func New(events ...Event) *Recording { return &Recording{Events: events, Machine: "x86_64"} }

// App returns a recording in which process 1, "app", has mapped the files
// /a, /b and /c at 0xa000, 0xb000 and 0xc000. Their frames take those names.
func App(events ...Event) *Recording {
	r := New(events...)
	app := At{PID: 1, Misc: User}
	r.Comm(app, "app")
	for i, path := range []string{"/a", "/b", "/c"} {
		r.Mmap(app, 0xa000+0x1000*uint64(i), 0x1000, 0, path)
	}
	return r
}

// Pack lays values end to end. An int takes 8 bytes, and a string is ended and padded to 8 with NULs.
func Pack(values ...any) (data []byte) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			data = binary.LittleEndian.AppendUint64(data, uint64(v))
		case string:
			data = append(append(data, v...), make([]byte, 8-len(v)%8)...)
		default:
			var err error
			if data, err = binary.Append(data, binary.LittleEndian, v); err != nil {
				panic(fmt.Sprintf("cannot pack a %T", v))
			}
		}
	}
	return data
}

// Counted packs values after their number, as in a call chain.
func Counted(values ...any) []byte { return Pack(len(values), Pack(values...)) }

// Record returns a record with its header.
func Record(kind uint32, misc uint16, fields ...any) []byte {
	body := Pack(fields...)
	return Pack(kind, misc, uint16(8+len(body)), body)
}

// Add appends a record that has exactly these fields.
func (r *Recording) Add(kind uint32, misc uint16, fields ...any) {
	r.Records = append(r.Records, Record(kind, misc, fields...)...)
}

// At says who was running when a record was written, and for which event. The TID defaults to the PID.
type At struct {
	Event, PID, TID, Time int
	Misc                  uint16
}

func (at At) task() []byte {
	if at.TID == 0 {
		at.TID = at.PID
	}
	return Pack(int32(at.PID), int32(at.TID))
}

// Sample appends a sample of an event that has the Basic fields, and then rest.
func (r *Recording) Sample(at At, ip any, period int, rest ...any) {
	r.Add(9, at.Misc, at.Event+1, ip, at.task(), at.Time, period, Pack(rest...))
}

// Kernel appends another of the kernel's records, with the trailer of an event that has the Basic fields.
func (r *Recording) Kernel(kind uint32, at At, fields ...any) {
	r.Add(kind, at.Misc, Pack(fields...), at.task(), at.Time, at.Event+1)
}

// Mmap appends an MMAP record.
func (r *Recording) Mmap(at At, start, length, offset uint64, path string) {
	r.Kernel(1, at, at.task(), start, length, offset, path)
}

// Comm appends a COMM record.
func (r *Recording) Comm(at At, name string) { r.Kernel(3, at, at.task(), name) }

// Fork appends the FORK record of a parent that starts a process or a thread.
func (r *Recording) Fork(parent At, pid, tid int32) {
	task := parent.task()
	r.Kernel(7, parent, pid, task[:4], tid, task[4:], parent.Time)
}

// Round appends a FINISHED_ROUND record.
func (r *Recording) Round() { r.Add(68, 0) }

const attrSize = 128

func (e Event) attr() []byte {
	const sampleIDAll = 1 << 18
	attr := Pack(e.Type, uint32(attrSize), e.Config, e.Period, e.SampleType, e.ReadFormat, e.Flags|sampleIDAll,
		0, 0, 0, e.BranchType, e.UserRegs, 0, e.IntrRegs)
	return append(attr, make([]byte, attrSize-len(attr))...)
}

func text(s string) []byte { return Pack(uint32(len(Pack(s))), s) }

const featureArch, featureCmdline, featureEventDesc = 6, 11, 12

func (r *Recording) eventDesc() []byte {
	desc := Pack(uint32(len(r.Events)), uint32(attrSize))
	for i, e := range r.Events {
		desc = append(desc, Pack(e.attr(), uint32(1), text(e.Name), i+1)...)
	}
	return desc
}

// Pipe returns the recording in the pipe form.
func (r *Recording) Pipe() []byte {
	data := Pack([]byte("PERFILE2"), 16)
	for i, e := range r.Events {
		data = append(data, Record(64, 0, e.attr(), i+1)...)
	}
	if r.Command != nil {
		line := Pack(uint32(len(r.Command)))
		for _, word := range r.Command {
			line = append(line, text(word)...)
		}
		data = append(data, Record(80, 0, featureCmdline, line)...)
	}
	return slices.Concat(data, Record(80, 0, featureArch, text(r.Machine)), Record(80, 0, featureEventDesc, r.eventDesc()), r.Records)
}

// File returns the recording in the file form.
func (r *Recording) File() []byte {
	const headerSize = 104
	var ids, attrs []byte
	for i, e := range r.Events {
		attrs = append(attrs, Pack(e.attr(), headerSize+len(ids), 8)...)
		ids = append(ids, Pack(i+1)...)
	}
	arch, desc := text(r.Machine), r.eventDesc()
	start := headerSize + len(ids) + len(attrs)
	features := start + len(r.Records) + 2*16
	return Pack([]byte("PERFILE2"), headerSize, attrSize+16, headerSize+len(ids), len(attrs), start, len(r.Records), 0, 0,
		1<<featureArch|1<<featureEventDesc, 0, 0, 0,
		ids, attrs, r.Records, features, len(arch), features+len(arch), len(desc), arch, desc)
}
