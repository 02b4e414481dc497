package perfdata

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// Words is an array of 64-bit values inside a record.
type Words []byte

// Len returns the number of values.
func (w Words) Len() int { return len(w) / 8 }

// At returns the i-th value.
func (w Words) At(i int) uint64 { return binary.LittleEndian.Uint64(w[8*i:]) }

// A Sample holds the fields of a RecordSample beyond those in Record.
// Fields that its event lacks are zero. Its slices point into the record.
type Sample struct {
	IP, Addr uint64
	Period   uint64
	// Callchain is the kernel's chain with its context markers. Chains takes it apart.
	Callchain Words
	Raw       []byte
	Branches  Words // from, to and flags of each branch, the latest first
	// Stack is the valid part of the stack copy, which starts at the user stack pointer.
	Stack []byte
	// StackFull says that the kernel copied all that the record had room for.
	StackFull bool

	Weight, DataSrc, Transaction, PhysAddr, Cgroup, DataPageSize, CodePageSize uint64
	Aux                                                                        []byte

	event    *Event
	counters []byte
	regsABI  uint64
	regs     Words
}

// Sample decodes a RecordSample into s, copying nothing, and reports whether it was whole.
func (r *Record) Sample(s *Sample) bool {
	e, body := r.Event, r.Body
	*s = Sample{}
	s.event, s.IP, s.Addr = e, fieldAt(body, e.sample.ip, 0), fieldAt(body, e.sample.addr, 0)
	s.Period = fieldAt(body, e.sample.period, max(e.Period, 1))
	c := cursor.At(body, uint64(e.sample.size))
	if e.Has(SampleRead) {
		s.counters = e.readCounters(&c)
	}
	if e.Has(SampleCallchain) {
		s.Callchain = c.Array(c.U64(), 8)
	}
	if e.Has(SampleRaw) {
		s.Raw = c.Bytes(uint64(c.U32()))
	}
	if e.Has(SampleBranchStack) {
		s.Branches = e.readBranches(&c)
	}
	if e.Has(SampleRegsUser) {
		s.regsABI, s.regs = readRegs(&c, e.userRegs)
	}
	if e.Has(SampleStackUser) {
		if size := c.U64(); size > 0 {
			dump, valid := c.Bytes(size), c.U64()
			if valid > uint64(len(dump)) {
				return false
			}
			s.Stack, s.StackFull = dump[:valid], valid == size
		}
	}
	switch e.SampleType &^ SampleIdentifier &^ (SampleWeight - 1) {
	case 0:
	case SampleDataSrc: // as "--call-graph dwarf" has it
		s.DataSrc = c.U64()
	default:
		s.readRest(&c)
	}
	return c.OK()
}

// readRest reads the fields that follow the stack copy.
func (s *Sample) readRest(c *cursor.Cursor) {
	word := func(field SampleType) uint64 {
		if !s.event.Has(field) {
			return 0
		}
		return c.U64()
	}
	s.Weight = word(SampleWeight | SampleWeightStruct)
	s.DataSrc = word(SampleDataSrc)
	s.Transaction = word(SampleTransaction)
	if s.event.Has(SampleRegsIntr) {
		readRegs(c, s.event.intrRegs)
	}
	s.PhysAddr, s.Cgroup = word(SamplePhysAddr), word(SampleCgroup)
	s.DataPageSize, s.CodePageSize = word(SampleDataPageSize), word(SampleCodePageSize)
	s.Aux = c.Bytes(word(SampleAux))
}

// readWords counts which of the given read_format fields the event has.
func (e *Event) readWords(fields uint64) int { return bits.OnesCount64(e.readFormat & fields) }

// counterSize is the distance between two counters' values.
func (e *Event) counterSize() int {
	size := 8 + 8*e.readWords(readID|readLost)
	if e.readFormat&readGroup == 0 {
		size += 8 * e.readWords(readEnabled|readRunning)
	}
	return size
}

func (e *Event) readCounters(c *cursor.Cursor) []byte {
	n := uint64(1)
	if e.readFormat&readGroup != 0 {
		n = c.U64()
		c.Skip(uint64(8 * e.readWords(readEnabled|readRunning)))
	}
	return c.Array(n, e.counterSize())
}

// HasCounters reports whether the sample holds counter values with their ids, as in leader sampling.
func (s *Sample) HasCounters() bool { return len(s.counters) > 0 && s.event.readFormat&readID != 0 }

// Counters yields the id and the running total of each counter that was read with the sample.
func (s *Sample) Counters() iter.Seq2[uint64, uint64] {
	return func(yield func(id, total uint64) bool) {
		if !s.HasCounters() {
			return
		}
		size := s.event.counterSize()
		idAt := size/8 - 1 - s.event.readWords(readLost)
		for w := Words(s.counters); len(w) > 0 && yield(w.At(idAt), w.At(0)); w = w[size:] {
		}
	}
}

func (e *Event) readBranches(c *cursor.Cursor) Words {
	n := c.U64()
	if e.branchType&branchHWIndex != 0 {
		c.Skip(8)
	}
	branches := c.Array(n, 24)
	if e.branchType&branchCounters != 0 {
		c.Array(n, 8)
	}
	return branches
}

// Context markers in a call chain, as negative numbers.
const (
	firstMarker    = 1<<64 - 4095
	markerKernel   = 1<<64 - 128
	markerUser     = 1<<64 - 512
	markerDeferred = 1<<64 - 640
)

// Chains is a call chain taken apart. Each part has its innermost address first.
type Chains struct {
	Kernel, User Words
	// Deferred says that the user frames come later, in the RecordDeferredChain with this Cookie.
	Deferred bool
	Cookie   uint64
}

// Chains splits Callchain at its context markers. Addresses before the first belong to mode.
func (s *Sample) Chains(mode Mode) (c Chains) {
	var foreign Words // a guest's or a hypervisor's frames are dropped
	part := &c.User
	if mode == Kernel {
		part = &c.Kernel
	}
	chain, start := s.Callchain, 0
	for i := range chain.Len() {
		marker := chain.At(i)
		if marker < firstMarker {
			continue
		}
		if i > start {
			*part = chain[8*start : 8*i]
		}
		start = i + 1
		switch marker {
		case markerKernel:
			part = &c.Kernel
		case markerUser: // the last part, in which garbage can look like a marker
			c.User = chain[8*start:]
			return c
		case markerDeferred:
			if c.Deferred = start < chain.Len(); c.Deferred {
				c.Cookie = chain.At(start)
			}
			return c
		default:
			part = &foreign
		}
	}
	if start < chain.Len() {
		*part = chain[8*start:]
	}
	return c
}

// FalseTimes is the first of the times that are not real: "perf record --off-cpu" gives them to its closing totals.
const FalseTimes = 0xffffffff00000000

// OffCPUMaxStack is the most frames that "perf record --off-cpu" keeps of a stack.
const OffCPUMaxStack = 32

// An OffCPU is a wait that "perf record --off-cpu" saw. Its sample has the time at which it ended.
type OffCPU struct {
	// PID and TID are as in the closing totals. In other samples, perf can have them the other way round.
	PID, TID    int32
	Nanoseconds uint64
	Callchain   Words
	Cgroup      uint64 // 0 if not recorded
}

// OffCPU decodes Raw in a sample of an event that IsOffCPU. It reports false
// for older perf versions, which use the sample's ordinary fields.
func (s *Sample) OffCPU() (OffCPU, bool) {
	c := cursor.New(s.Raw)
	wait := OffCPU{PID: int32(c.U32()), TID: int32(c.U32()), Nanoseconds: c.U64()}
	wait.Callchain = c.Array(c.U64(), 8)
	wait.Cgroup = fieldAt(c.Rest(), 0, 0)
	return wait, c.OK()
}
