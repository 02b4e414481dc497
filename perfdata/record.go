package perfdata

import "github.com/perfunwind/perfunwind/internal/base/cursor"

// RecordType is a PERF_RECORD number.
type RecordType uint16

// The records that a Reader returns. It skips all others.
const (
	RecordMmap          RecordType = 1
	RecordLost          RecordType = 2
	RecordComm          RecordType = 3
	RecordExit          RecordType = 4
	RecordFork          RecordType = 7
	RecordSample        RecordType = 9
	RecordMmap2         RecordType = 10
	RecordLostSamples   RecordType = 13
	RecordSwitch        RecordType = 14
	RecordSwitchCPUWide RecordType = 15
	RecordKsymbol       RecordType = 17
	RecordCgroup        RecordType = 19
	RecordDeferredChain RecordType = 22
)

// Records written by perf itself, which the Reader acts on.
const (
	recordAttr          = 64
	recordEventType     = 65
	recordTracingData   = 66
	recordBuildID       = 67
	recordFinishedRound = 68
	recordIDIndex       = 69
	recordAuxtrace      = 71
	recordEventUpdate   = 78
	recordTimeConv      = 79
	recordFeature       = 80
	recordCompressed    = 81
	recordFinishedInit  = 82
	recordCompressed2   = 83
)

// Records that Android's simpleperf adds to the format.
const (
	simpleperfRecords    = 32768
	recordEventIDs       = simpleperfRecords + 6
	lastSimpleperfRecord = simpleperfRecords + 63 // with room for later ones
)

const recordHeaderSize = 8

// Bits of a record's misc field. The high ones mean different things in different records.
const (
	miscModeMask    = 7
	miscMmapData    = 1 << 13
	miscExec        = 1 << 13
	miscSwitchOut   = 1 << 13
	miscPreempted   = 1 << 14
	miscMmapBuildID = 1 << 14
	miscBuildIDSize = 1 << 15
	miscFiltered    = 1 << 15
)

// Mode is where the CPU was running.
type Mode uint8

// The PERF_RECORD_MISC modes.
const (
	UnknownMode Mode = iota
	Kernel
	User
	Hypervisor
	GuestKernel
	GuestUser
)

// IsGuest reports whether the mode is a virtual machine's.
func (m Mode) IsGuest() bool { return m == GuestKernel || m == GuestUser }

// A Record is one record, with only the fields that order and route it decoded.
// The method named after its type decodes the rest.
type Record struct {
	Type     RecordType
	misc     uint16
	CPU      int32  // -1 if not recorded
	PID, TID int32  // of the task that was running; -1 if not recorded
	Time     uint64 // nanoseconds on the recording's clock; 0 if not recorded
	Event    *Event
	// Body is the record without its header and trailer. See Reader.Checkpoint for how long it is valid.
	Body []byte
}

// Mode returns where the CPU was, or whose address space a mapping is in.
func (r *Record) Mode() Mode { return Mode(r.misc & miscModeMask) }

// An Mmap is a new mapping. Its slices point into the record.
type Mmap struct {
	PID                   int32
	Time                  uint64 // of the record; 0 if the mapping is older than the recording
	Start, Length, Offset uint64
	Executable            bool
	Path                  []byte
	BuildID               []byte // or else the inode, if either was recorded
	Inode, Generation     uint64
	Major, Minor          uint32 // of the inode's device
}

// Mmap decodes a RecordMmap or a RecordMmap2.
func (r *Record) Mmap() (Mmap, bool) {
	c := cursor.New(r.Body)
	m := Mmap{PID: int32(c.U32()), Time: r.Time, Executable: r.misc&miscMmapData == 0}
	c.Skip(4)
	m.Start, m.Length, m.Offset = c.U64(), c.U64(), c.U64()
	if r.Type == RecordMmap2 {
		identity := cursor.New(c.Bytes(24))
		if r.misc&miscMmapBuildID != 0 {
			size := uint64(identity.U8())
			identity.Skip(3)
			m.BuildID = identity.Bytes(size)
		} else {
			m.Major, m.Minor = identity.U32(), identity.U32()
			m.Inode, m.Generation = identity.U64(), identity.U64()
		}
		c.Skip(8)
	}
	m.Path = cursor.Text(c.Rest())
	return m, c.OK()
}

// A Comm gives a thread its name.
type Comm struct {
	PID, TID int32
	Name     string
	Exec     bool // the process has just replaced its program
}

// Comm decodes a RecordComm.
func (r *Record) Comm() (Comm, bool) {
	c := cursor.New(r.Body)
	comm := Comm{PID: int32(c.U32()), TID: int32(c.U32()), Exec: r.misc&miscExec != 0}
	comm.Name = string(cursor.Text(c.Rest()))
	return comm, c.OK()
}

// A Task is a thread that starts or ends.
type Task struct {
	PID, ParentPID, TID, ParentTID int32
	// Synthetic marks a fork that perf made up for a task that was already running.
	Synthetic bool
}

// Task decodes a RecordFork or a RecordExit.
func (r *Record) Task() (Task, bool) {
	c := cursor.New(r.Body)
	t := Task{PID: int32(c.U32()), ParentPID: int32(c.U32()), TID: int32(c.U32()), ParentTID: int32(c.U32())}
	t.Synthetic = r.misc&miscExec != 0
	return t, c.OK()
}

// Lost returns the count in a RecordLost or a RecordLostSamples.
// Samples that a BPF filter dropped on purpose are not counted.
func (r *Record) Lost() uint64 {
	c := cursor.New(r.Body)
	if r.Type == RecordLost {
		c.Skip(8)
	} else if r.misc&miscFiltered != 0 {
		return 0
	}
	return c.U64()
}

// Switch decodes a RecordSwitch or a RecordSwitchCPUWide: whether the task
// left the CPU, and if so whether it could have gone on running.
func (r *Record) Switch() (out, preempted bool) {
	return r.misc&miscSwitchOut != 0, r.misc&miscPreempted != 0
}

// A Ksymbol is kernel code that came or went while recording, such as a BPF program.
type Ksymbol struct {
	Start, Length uint64
	Name          string
	Removed       bool
}

// Ksymbol decodes a RecordKsymbol.
func (r *Record) Ksymbol() (Ksymbol, bool) {
	c := cursor.New(r.Body)
	k := Ksymbol{Start: c.U64(), Length: uint64(c.U32())}
	c.Skip(2)
	k.Removed = c.U16()&1 != 0
	k.Name = string(cursor.Text(c.Rest()))
	return k, c.OK()
}

// A Cgroup gives the path of the cgroup that samples know by an id.
type Cgroup struct {
	ID   uint64
	Path string // from the hierarchy's root, such as "/system.slice"
}

// Cgroup decodes a RecordCgroup.
func (r *Record) Cgroup() (Cgroup, bool) {
	c := cursor.New(r.Body)
	cgroup := Cgroup{ID: c.U64()}
	cgroup.Path = string(cursor.Text(c.Rest()))
	return cgroup, c.OK()
}

// DeferredChain decodes a RecordDeferredChain: the user frames of the samples whose Cookie it has.
func (r *Record) DeferredChain() (cookie uint64, chain Words, ok bool) {
	c := cursor.New(r.Body)
	cookie = c.U64()
	chain = c.Array(c.U64(), 8)
	return cookie, chain, c.OK()
}
