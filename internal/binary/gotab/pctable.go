package gotab

import (
	"encoding/binary"
	"sort"
)

// A run is a stretch of a function's code over which a pc table has one value.
type run struct {
	end   uint64 // from the function's start
	value int32
}

// A decoder steps through a pc table: pairs of a zigzag change of value and a
// length of code, both varints. The value starts at -1.
type decoder struct {
	run
	data    []byte
	quantum uint64
}

// decoder returns a decoder before the first run of the table at an offset.
func (m *module) decoder(table uint32) decoder {
	d := decoder{run: run{value: -1}, quantum: m.quantum}
	if table != 0 && uint64(table) < uint64(len(m.pcTables)) {
		d.data = m.pcTables[table:]
	}
	return d
}

// next moves to the next run, if there is one. No run is empty, so the size of
// a function bounds the steps to any of its addresses.
func (d *decoder) next() bool {
	change, length := d.varint(), d.varint()
	if length == 0 || change == 0 && d.end != 0 {
		d.data = nil
		return false
	}
	d.value += int32(change>>1) ^ -int32(change&1)
	d.end += uint64(length) * d.quantum
	return true
}

// varint reads a number, or yields 0 and ends the table.
func (d *decoder) varint() uint32 {
	if len(d.data) > 0 && d.data[0] < 0x80 {
		v := d.data[0]
		d.data = d.data[1:]
		return uint32(v)
	}
	v, n := binary.Uvarint(d.data)
	if n <= 0 {
		d.data = nil
		return 0
	}
	d.data = d.data[n:]
	return uint32(v)
}

// A pcTable answers lookups in any order, and decodes each run at most once.
type pcTable struct {
	decoder decoder
	runs    []run // those decoded so far
}

func (t *pcTable) reset(d decoder) { t.decoder, t.runs = d, t.runs[:0] }

// at returns the value at an offset in the function, or -1.
func (t *pcTable) at(offset uint64) int32 {
	if offset < t.decoder.end {
		return t.runs[sort.Search(len(t.runs), func(i int) bool { return offset < t.runs[i].end })].value
	}
	for t.decoder.next() {
		if t.runs = append(t.runs, t.decoder.run); offset < t.decoder.end {
			return t.decoder.value
		}
	}
	return -1
}
