package perfdata

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

// With --tail-synthesize, which --overwrite implies, perf lists the threads and mappings
// that it finds when it ends, after all samples. In a pipe, even the events come only then.

// isSetup reports whether a record is one that only perf's own list has, and near its start.
func isSetup(record []byte) bool {
	const noProcess = math.MaxUint32 // the kernel's mapping has it
	switch kind := RecordType(binary.LittleEndian.Uint16(record)); kind {
	case RecordMmap2:
		return len(record) >= recordHeaderSize+4 && binary.LittleEndian.Uint32(record[recordHeaderSize:]) == noProcess
	case RecordMmap: // the kernel has written MMAP2 since before perf had the option
		return true
	default:
		return slices.Contains([]RecordType{recordAttr, recordIDIndex, recordTimeConv, recordFeature, recordFinishedInit}, kind)
	}
}

// isSampling reports whether a record shows that sampling had begun.
func isSampling(kind RecordType) bool {
	return kind == RecordSample || kind == recordFinishedRound || kind == recordCompressed || kind == recordCompressed2
}

// findTail returns where perf's list starts, or 0 unless that is after sampling began.
// In most recordings the first record settles it.
func findTail(view *mmap.File, layout fileLayout) int {
	tail, released := 0, layout.start
	for at := layout.start; at+recordHeaderSize <= layout.end; {
		size := int(binary.LittleEndian.Uint16(view.Data[at+6:]))
		if size < recordHeaderSize || at+size > layout.end {
			break
		}
		record := view.Data[at : at+size]
		if isSetup(record) {
			return tail
		}
		at += size
		if kind := RecordType(binary.LittleEndian.Uint16(record)); isSampling(kind) {
			tail = at
		} else if kind >= recordAttr { // a payload may follow it
			break
		}
		if at-released >= chunkSize {
			view.Release(released, at)
			released = at
		}
	}
	return 0
}

// addTailFirst has the records from tail on read before the others.
func (r *Reader) addTailFirst(view *mmap.File, layout fileLayout, tail int) *stream {
	r.ListedAtEnd = true
	samples := fileLayout{start: layout.start, end: tail}
	layout.start = tail
	list := r.addMapped(view, layout)
	r.addMapped(view, samples)
	return list
}

// A change is a file that was mapped at an address, or with address 0, a thread that was renamed.
type change struct {
	task    int32
	address uint64
}

func changeOf(record *Record) (change, bool) {
	switch record.Type {
	case RecordComm:
		comm, ok := record.Comm()
		return change{task: comm.TID}, ok
	case RecordMmap, RecordMmap2:
		m, ok := record.Mmap()
		isFile := bytes.HasPrefix(m.Path, []byte("/")) && !bytes.HasPrefix(m.Path, []byte("//"))
		return change{m.PID, m.Start}, ok && isFile
	}
	return change{}, false
}

// changesIn returns what changed during a recording. perf's list has the state after
// that, which would give earlier samples the names of code that was not yet there.
func changesIn(view *mmap.File, tail int) map[change]bool {
	r := newReader()
	defer r.Close()
	layout, err := r.parseMapped(view)
	if err != nil {
		return nil
	}
	r.addTailFirst(view, layout, tail)
	changes := map[change]bool{}
	for record := r.Next(); record != nil; record = r.Next() {
		if c, ok := changeOf(record); ok && record.Time != 0 {
			changes[c] = true
		}
		r.Checkpoint()()
	}
	return changes
}

// isOutdated reports whether a record of perf's list tells of a change that has a record of its own.
func (s *stream) isOutdated(raw []byte) bool {
	var record Record
	s.r.decode(&record, raw)
	c, ok := changeOf(&record)
	return ok && record.Time == 0 && s.changes[c]
}
