package perfdata

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// SampleType has a bit for each field that an event's samples hold.
type SampleType uint64

// The PERF_SAMPLE bits.
const (
	SampleIP SampleType = 1 << iota
	SampleTID
	SampleTime
	SampleAddr
	SampleRead
	SampleCallchain
	SampleID
	SampleCPU
	SamplePeriod
	SampleStreamID
	SampleRaw
	SampleBranchStack
	SampleRegsUser
	SampleStackUser
	SampleWeight
	SampleDataSrc
	SampleIdentifier
	SampleTransaction
	SampleRegsIntr
	SamplePhysAddr
	SampleAux
	SampleCgroup
	SampleDataPageSize
	SampleCodePageSize
	SampleWeightStruct
)

// Bits of perf_event_attr's flags, read_format and branch_sample_type.
const (
	attrInherit       = 1 << 1
	attrExcludeUser   = 1 << 4
	attrExcludeKernel = 1 << 5
	attrFreq          = 1 << 10
	attrPreciseShift  = 15
	attrMmapData      = 1 << 17
	attrSampleIDAll   = 1 << 18
	attrNoUserChain   = 1 << 22
	attrUseClockID    = 1 << 25
	attrContextSwitch = 1 << 26
	attrWriteBackward = 1 << 27
	attrDeferChain    = 1 << 38

	readEnabled = 1 << 0
	readRunning = 1 << 1
	readID      = 1 << 2
	readGroup   = 1 << 3
	readLost    = 1 << 4

	branchCallStack = 1 << 11
	branchHWIndex   = 1 << 17
	branchCounters  = 1 << 19
)

// Event types, and the software events that need special treatment.
const (
	typeHardware   = 0
	typeSoftware   = 1
	typeTracepoint = 2

	softwareCPUClock  = 0
	softwareTaskClock = 1
	softwareSwitches  = 3
	softwareBPFOutput = 10
)

// An Event is one thing that perf counted and sampled: its perf_event_attr and name.
type Event struct {
	Index      int    // in Header.Events
	Name       string // as perf spells it, such as "cycles:u"
	Type       uint32
	Config     uint64
	SampleType SampleType
	Period     uint64 // the fixed period, or 0
	Frequency  uint64 // samples a second, or 0
	StackSize  uint32 // the size asked for each stack copy
	MaxStack   int    // the kernel's limit on a chain, or 0 for its default
	Precise    int    // the number of "p" modifiers
	Inherit    bool   // children of the task are counted too
	Switches   bool   // context switches are recorded
	NamedClock bool   // times are those of a clock that programs can read, as with "perf record -k"
	Deferred   bool   // user call chains come in records of their own
	LBRStacks  bool   // the branch stack is a call stack
	UserChains bool   // call chains have user frames
	Overwrites bool   // only the latest records were kept, as with "perf record --overwrite"
	// MayBeConverted says that the user chains may be stacks that "perf inject --convert-callchain" unwound.
	MayBeConverted bool

	ExcludesUser, ExcludesKernel bool // nothing is counted in that mode

	readFormat, branchType uint64
	userRegs, intrRegs     uint64
	coreRegs               [frame.NumArchs]coreLayout // by architecture
	sampleIDAll, dataMaps  bool
	sample, trailer        fixedLayout
}

// parseEvent reads a perf_event_attr of any size.
func parseEvent(data []byte) *Event {
	var attr [112]byte // up to the last field we use; older ones are zero-extended
	copy(attr[:], data)
	c := cursor.New(attr[:])
	e := &Event{Type: c.U32()}
	c.Skip(4)
	e.Config, e.Period, e.SampleType, e.readFormat = c.U64(), c.U64(), SampleType(c.U64()), c.U64()
	flags := c.U64()
	c.Seek(72)
	e.branchType, e.userRegs, e.StackSize = c.U64(), c.U64(), c.U32()
	c.Seek(96)
	e.intrRegs = c.U64()
	c.Seek(108)
	e.MaxStack = int(c.U16())

	if flags&attrFreq != 0 {
		e.Frequency, e.Period = e.Period, 0
	}
	e.Precise = int(flags >> attrPreciseShift & 3)
	e.Inherit = flags&attrInherit != 0
	e.ExcludesUser = flags&attrExcludeUser != 0
	e.ExcludesKernel = flags&attrExcludeKernel != 0
	e.Overwrites = flags&attrWriteBackward != 0
	e.Switches = flags&attrContextSwitch != 0
	e.NamedClock = flags&attrUseClockID != 0
	e.Deferred = flags&attrDeferChain != 0
	e.dataMaps = flags&attrMmapData != 0
	e.sampleIDAll = flags&attrSampleIDAll != 0
	e.LBRStacks = e.Has(SampleBranchStack) && e.branchType&branchCallStack != 0
	e.UserChains = e.Has(SampleCallchain) && flags&attrNoUserChain == 0
	e.Name = e.defaultName()
	e.sample, e.trailer, e.coreRegs = e.sampleLayout(), e.trailerLayout(), coreLayouts(e.userRegs)
	return e
}

// markConvertible looks for the traces that converting leaves: perf inject adds its own path
// to the command line, and "--call-graph dwarf" had data mappings recorded.
func (h *Header) markConvertible() {
	events := h.Events
	injected := len(h.CommandLine) > 1 && slices.ContainsFunc(h.CommandLine[1:], func(word string) bool {
		return strings.HasSuffix(word, "/perf") || strings.Contains(word, "/perf_")
	})
	dataMaps := slices.ContainsFunc(events, func(e *Event) bool { return e.dataMaps })
	copies := slices.ContainsFunc(events, func(e *Event) bool { return e.Has(SampleStackUser) })
	for _, e := range events {
		e.MayBeConverted = injected && dataMaps && !copies && e.UserChains
	}
}

// Has reports whether the event's samples hold any of the given fields.
func (e *Event) Has(fields SampleType) bool { return e.SampleType&fields != 0 }

// IsClock reports whether the event's periods are nanoseconds on a CPU.
func (e *Event) IsClock() bool {
	return e.Type == typeSoftware && (e.Config == softwareCPUClock || e.Config == softwareTaskClock)
}

// IsSwitch reports whether the event fires when a task leaves a CPU.
func (e *Event) IsSwitch() bool {
	return e.Type == typeSoftware && e.Config == softwareSwitches || e.BaseName() == "sched:sched_switch"
}

// IsOffCPU reports whether the event is that of "perf record --off-cpu".
func (e *Event) IsOffCPU() bool {
	return e.Type == typeSoftware && e.Config == softwareBPFOutput && strings.HasPrefix(e.Name, "offcpu-time")
}

// BaseName returns the name without modifiers, terms or core type:
// "cycles" for "cycles:pp", "cycles/period=9/" and "cpu_atom/cycles/u", and "page-faults" for "software/config=2/".
func (e *Event) BaseName() string {
	name := e.Name
	if parts := strings.Split(name, "/"); len(parts) == 3 {
		first, _, _ := strings.Cut(parts[1], ",")
		switch {
		case first != "" && !strings.Contains(first, "=") && (isCorePMU(parts[0]) || parts[0] == "software"):
			name = first
		case parts[0] == "software":
			name = e.defaultName()
		case e.Type <= typeTracepoint && !isCorePMU(parts[0]) && parts[0] != "tracepoint":
			name = parts[0]
		}
	}
	if i := strings.LastIndexByte(name, ':'); i >= 0 && strings.Trim(name[i+1:], "ukhIGHpPSDWebRX") == "" &&
		(e.Type != typeTracepoint || strings.Count(name, ":") > 1) {
		name = name[:i]
	}
	return name
}

// CoreType returns the PMU that the name binds the event to on a hybrid CPU, or "".
func (e *Event) CoreType() string {
	if pmu, _, ok := strings.Cut(e.Name, "/"); ok && isCorePMU(pmu) {
		return pmu
	}
	return ""
}

func isCorePMU(name string) bool {
	return name == "cpu" || strings.HasPrefix(name, "cpu_") || strings.HasPrefix(name, "armv") ||
		strings.HasPrefix(name, "apple_")
}

var (
	hardwareNames = []string{
		"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles",
		"stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
	}
	softwareNames = []string{
		"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults",
		"alignment-faults", "emulation-faults", "dummy", "bpf-output", "cgroup-switches",
	}
)

// defaultName names an event in a recording that does not.
func (e *Event) defaultName() string {
	switch id := uint32(e.Config); { // the upper half can hold a hybrid CPU's core type
	case e.Type == typeHardware && id < uint32(len(hardwareNames)):
		return hardwareNames[id]
	case e.Type == typeSoftware && id < uint32(len(softwareNames)):
		return softwareNames[id]
	}
	return fmt.Sprintf("event-%d-%#x", e.Type, e.Config)
}

// A fixedLayout is where an event's records hold the fields that have a fixed place, in
// bytes from the start of a sample or of another record's trailer. An absent field is at -1.
type fixedLayout struct {
	tid, time, cpu, id, ip, addr, period int
	size                                 int // of the part that holds them
}

// fieldAt returns the field at a place in a fixedLayout, if data has it.
func fieldAt(data []byte, at int, absent uint64) uint64 {
	if at < 0 || at > len(data)-8 {
		return absent
	}
	return binary.LittleEndian.Uint64(data[at : at+8])
}

func (e *Event) layoutOf(order ...SampleType) fixedLayout {
	order = slices.DeleteFunc(order, func(field SampleType) bool { return !e.Has(field) })
	at := func(field SampleType) int { return max(8*slices.Index(order, field), -1) }
	l := fixedLayout{
		tid: at(SampleTID), time: at(SampleTime), cpu: at(SampleCPU), id: at(SampleIdentifier),
		ip: at(SampleIP), addr: at(SampleAddr), period: at(SamplePeriod), size: 8 * len(order),
	}
	if l.id < 0 {
		l.id = at(SampleID)
	}
	return l
}

func (e *Event) sampleLayout() fixedLayout {
	return e.layoutOf(SampleIdentifier, SampleIP, SampleTID, SampleTime, SampleAddr, SampleID, SampleStreamID, SampleCPU, SamplePeriod)
}

func (e *Event) trailerLayout() fixedLayout {
	if !e.sampleIDAll {
		return e.layoutOf()
	}
	return e.layoutOf(SampleTID, SampleTime, SampleID, SampleStreamID, SampleCPU, SampleIdentifier)
}
