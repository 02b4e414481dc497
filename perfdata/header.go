package perfdata

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// Header is what a recording says about itself. Any of it may be missing.
type Header struct {
	Events      []*Event
	Machine     string // as in "uname -m"
	Hostname    string
	Kernel      string // as in "uname -r"
	PerfVersion string
	CPU         string // vendor, family and model, or a description
	CommandLine []string
	// BuildIDs has the ids recorded for each path. Containers can give a path several.
	BuildIDs map[string][][]byte
	// FirstSample and LastSample are record times, or 0.
	FirstSample, LastSample uint64
	// Boot is the wall-clock time at which record times were zero, if recorded.
	Boot time.Time
	// ListedAtEnd says that perf listed the running threads and their mappings when it ended, as with
	// --overwrite and --tail-synthesize. They are returned first, but for those that changed meanwhile.
	ListedAtEnd bool

	byID map[uint64]*Event
	cpu  [2]string // the parts of CPU
}

// EventByID returns the event that owns a sample id, or nil.
func (h *Header) EventByID(id uint64) *Event { return h.byID[id] }

// Arch returns the architecture of the kernel that made the recording.
// Where that is not recorded, the sampled registers can tell.
func (h *Header) Arch() frame.Arch {
	if h.Machine != "" {
		return archOfMachine(h.Machine)
	}
	for _, e := range h.Events {
		if arch := archOfMask(e.userRegs); arch != frame.UnknownArch {
			return arch
		}
	}
	return frame.UnknownArch
}

// maxEvents is far more events than a kernel will open at once.
const maxEvents = 1 << 14

func (h *Header) addEvent(attr, ids []byte) error {
	if len(h.Events) == maxEvents {
		return fmt.Errorf("more than %d events", maxEvents)
	}
	e := parseEvent(attr)
	e.Index = len(h.Events)
	h.Events = append(h.Events, e)
	for c := cursor.New(ids); c.Len() >= 8; {
		h.byID[c.U64()] = e
	}
	return nil
}

// Sizes of the header, which tell its form.
const (
	pipeHeaderSize = 16
	oldHeaderSize  = 72
	fileHeaderSize = 104
)

// ErrNotRecording is returned for input that does not start as a perf.data does.
var ErrNotRecording = errors.New("not a perf recording")

// headerSize checks the magic at the start of a recording.
func headerSize(start []byte) (uint64, error) {
	c := cursor.New(start)
	magic, size := string(c.Bytes(8)), c.U64()
	switch {
	case len(start) == 0:
		return 0, fmt.Errorf("%w: it is empty", ErrNotRecording)
	case magic == "2ELIFREP", magic == "PERFFILE" && size != 0 && bits.ReverseBytes64(size) <= fileHeaderSize:
		return 0, errors.New("recorded on a big-endian machine, which is not supported")
	case magic != "PERFILE2" && magic != "PERFFILE":
		return 0, ErrNotRecording
	case size != pipeHeaderSize && size < oldHeaderSize:
		return 0, errors.New("the recording's header is damaged or cut short")
	}
	return size, nil
}

// fileLayout is where a file-form recording keeps its records.
type fileLayout struct {
	start, end  int
	missing     uint64 // bytes of records that the header promises and the file lacks
	unfinished  bool   // perf never wrote the final header
	featuresCut bool   // the records are whole, but not all that follows them
}

func (h *Header) parseFile(file []byte) (fileLayout, error) {
	c := cursor.At(file, 8)
	size, attrSize := c.U64(), c.U64()
	attrs := section(file, &c)
	start, length := c.U64(), c.U64()
	if !c.OK() || len(attrs) == 0 || attrSize < 64+16 || attrSize > uint64(len(attrs)) || start > uint64(len(file)) {
		return fileLayout{}, errors.New("the recording's header is damaged or cut short")
	}
	idBytes := 0
	for a := cursor.New(attrs); uint64(a.Len()) >= attrSize; {
		attr := a.Bytes(attrSize - 16)
		ids := section(file, &a)
		if idBytes += len(ids); idBytes > len(file) {
			return fileLayout{}, errors.New("the recording's event ids overlap")
		}
		if err := h.addEvent(attr, ids); err != nil {
			return fileLayout{}, err
		}
	}

	layout := fileLayout{start: int(start), end: len(file), unfinished: length == 0}
	if have := uint64(len(file)) - start; length > have {
		layout.missing = length - have
	} else if length > 0 {
		layout.end = int(start + length)
	}
	if size >= fileHeaderSize && !layout.unfinished && layout.missing == 0 {
		c.Skip(16)
		table := cursor.At(file, uint64(layout.end))
		for i, b := range c.Bytes(32) {
			for ; b != 0; b &= b - 1 {
				data := section(file, &table)
				if data == nil || !table.OK() {
					layout.featuresCut = true
					continue
				}
				h.parseFeature(uint64(8*i+bits.TrailingZeros8(b)), data)
			}
		}
	}
	return layout, nil
}

// section reads an (offset, size) pair and returns that part of the file, or nil.
func section(file []byte, c *cursor.Cursor) []byte {
	at := cursor.At(file, c.U64())
	return at.Bytes(c.U64())
}

// The HEADER feature bits that we read.
const (
	featureBuildID    = 2
	featureHostname   = 3
	featureOSRelease  = 4
	featureVersion    = 5
	featureArch       = 6
	featureCPUDesc    = 8
	featureCPUID      = 9
	featureCmdline    = 11
	featureEventDesc  = 12
	featureSampleTime = 21
	featureClockData  = 29
	featureMachine    = 33
)

// parseFeature takes what it can from a feature: none is worth failing for.
func (h *Header) parseFeature(bit uint64, data []byte) {
	c := cursor.New(data)
	switch bit {
	case featureBuildID:
		for c.Len() > recordHeaderSize {
			c.Skip(4)
			misc, size := c.U16(), uint64(c.U16())
			h.addBuildID(misc, c.Bytes(size-recordHeaderSize))
		}
	case featureHostname:
		h.Hostname = readString(&c)
	case featureOSRelease:
		h.Kernel = readString(&c)
	case featureVersion:
		h.PerfVersion = readString(&c)
	case featureArch:
		h.Machine = readString(&c)
	case featureCPUDesc, featureCPUID:
		h.cpu[bit-featureCPUDesc] = readString(&c)
		h.CPU = strings.TrimSpace(h.cpu[0] + " " + h.cpu[1])
	case featureCmdline:
		h.CommandLine = nil
		for n := min(c.U32(), maxArguments); n > 0 && c.Len() > 0; n-- {
			h.CommandLine = append(h.CommandLine, readString(&c))
		}
	case featureEventDesc:
		h.parseEventNames(&c)
	case featureSampleTime:
		h.FirstSample, h.LastSample = c.U64(), c.U64()
	case featureClockData:
		c.Skip(8)
		if wall, clock := c.U64(), c.U64(); c.OK() {
			h.Boot = time.Unix(0, int64(wall-clock))
		}
	case featureMachine:
		if h.Machine == "" {
			h.Machine = machineName(frame.ArchOfELF(elf.Machine(c.U32())))
		}
	}
}

func (h *Header) parseEventNames(c *cursor.Cursor) {
	count, attrSize := c.U32(), c.U32()
	for i := 0; uint32(i) < count && i < len(h.Events); i++ {
		c.Skip(uint64(attrSize))
		n := c.U32()
		name := readString(c)
		ids := cursor.New(c.Array(uint64(n), 8))
		e := h.byID[ids.U64()]
		if e == nil {
			e = h.Events[i]
		}
		if c.OK() && name != "" {
			e.Name = name
		}
	}
}

func (h *Header) addBuildID(misc uint16, body []byte) {
	c := cursor.At(body, 4)
	id, size := c.Bytes(20), c.U8()
	c.Skip(3)
	path := cursor.Text(c.Rest())
	if !c.OK() || Mode(misc&miscModeMask).IsGuest() {
		return
	}
	if misc&miscBuildIDSize != 0 && size < 20 {
		id = id[:size]
	}
	if len(bytes.Trim(id, "\x00")) == 0 {
		return
	}
	// With a vmlinux at hand, perf files the kernel under that path, which no mapping names.
	name := string(path)
	if Mode(misc&miscModeMask) == Kernel && strings.Contains(name, "vmlinux") {
		name = KernelName
	}
	ids := h.BuildIDs[name]
	if len(ids) < maxIDsPerPath && !slices.ContainsFunc(ids, func(known []byte) bool { return bytes.Equal(known, id) }) {
		h.BuildIDs[name] = append(ids, bytes.Clone(id))
	}
}

// What is beyond these is ignored.
const (
	maxIDsPerPath = 256
	maxArguments  = 1 << 16
)

// KernelName is the path of the kernel in Header.BuildIDs, and starts that of its mapping.
const KernelName = "[kernel.kallsyms]"

func readString(c *cursor.Cursor) string { return string(cursor.Text(c.Bytes(uint64(c.U32())))) }
