package dwarfinfo

import (
	"errors"
	"slices"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// A section is an ELF section or, in a DWARF package, one unit's part of it.
type section struct {
	source      *elffile.Section
	start, size uint64
}

func wholeSection(f *elffile.File, name string) section {
	s := f.Section(name)
	if s == nil {
		return section{}
	}
	return section{source: s, size: s.Size}
}

// prefix returns the first n bytes or more, or as many as there are.
func (s section) prefix(n uint64) []byte {
	c := cursor.At(s.source.Prefix(s.start+min(n, s.size)), s.start)
	return c.Bytes(min(uint64(c.Len()), s.size))
}

func (s section) all() []byte { return s.prefix(s.size) }

// at returns a cursor over the whole section, at offset.
func (s section) at(offset uint64) cursor.Cursor { return cursor.At(s.all(), offset) }

var errPastEnd = errors.New("runs past the end of its section")

// isPadding reports whether a record is only zeros that a linker put between two others.
func isPadding(record []byte) bool { return len(record) == 4 }

// record returns a cursor over the record at offset that starts with its
// length, placed after the length. It inflates the section no further.
func (s section) record(offset uint64) (data []byte, c cursor.Cursor, offsetSize uint8) {
	const longestLength = 12
	c = cursor.At(s.prefix(offset+longestLength), offset)
	length, offsetSize := readLength(&c)
	if !c.OK() || length > s.size {
		c.Fail()
		return nil, c, offsetSize
	}
	header := uint64(c.Pos()) - offset
	c = cursor.At(s.prefix(offset+header+length), offset)
	data = c.Bytes(header + length)
	return data, cursor.At(data, header), offsetSize
}

// An object is a set of sections that refer to each other: those of the
// binary, of its alternate file, or of one split unit.
type object struct {
	data     *Data
	skeleton *unit // for a split unit, the one in the binary that stands for it

	info, abbrev, line       section
	str, lineStr, strOffsets section
	addr, ranges, rnglists   section

	mu      sync.Mutex
	units   map[uint64]*unit
	abbrevs map[abbrevKey]func() *abbrevTable // dwz shares tables among units

	scanMu  sync.Mutex
	starts  []uint64 // of the units before scanned
	scanned uint64
}

type abbrevKey struct {
	offset   uint64
	encoding encoding
}

func newObject(d *Data, f *elffile.File, suffix string) *object {
	find := func(name string) section { return wholeSection(f, ".debug_"+name+suffix) }
	return &object{
		data: d,
		info: find("info"), abbrev: find("abbrev"), line: find("line"),
		str: find("str"), lineStr: find("line_str"), strOffsets: find("str_offsets"),
		addr: find("addr"), ranges: find("ranges"), rnglists: find("rnglists"),
		units: map[uint64]*unit{}, abbrevs: map[abbrevKey]func() *abbrevTable{},
	}
}

// unitAt returns the unit that starts at offset, without reading it.
func (o *object) unitAt(offset uint64) *unit {
	o.mu.Lock()
	defer o.mu.Unlock()
	u := o.units[offset]
	if u == nil {
		u = &unit{object: o, offset: offset}
		o.units[offset] = u
	}
	return u
}

// unitStarts returns the offsets of the units, at least up to the one that holds offset.
func (o *object) unitStarts(offset uint64) []uint64 {
	o.scanMu.Lock()
	defer o.scanMu.Unlock()
	for o.scanned <= offset && o.scanned < o.info.size {
		data, c, _ := o.info.record(o.scanned)
		if !isPadding(data) {
			o.starts = append(o.starts, o.scanned)
		}
		if o.scanned += uint64(len(data)); !c.OK() {
			o.scanned = o.info.size
		}
	}
	return o.starts
}

// hasScanned reports whether unitStarts has read past offset.
func (o *object) hasScanned(offset uint64) bool {
	o.scanMu.Lock()
	defer o.scanMu.Unlock()
	return o.scanned > offset
}

// unitAround returns the unit that holds offset, if it can be read.
func (o *object) unitAround(offset uint64) *unit {
	starts := o.unitStarts(offset)
	i, _ := slices.BinarySearch(starts, offset)
	if i == 0 {
		return nil
	}
	if u := o.unitAt(starts[i-1]); u.load() {
		return u
	}
	return nil
}

func (o *object) abbrevTable(key abbrevKey) *abbrevTable {
	o.mu.Lock()
	table := o.abbrevs[key]
	if table == nil {
		table = sync.OnceValue(func() *abbrevTable { return readAbbrevs(o.abbrev.at(key.offset), key.encoding, 0) })
		o.abbrevs[key] = table
	}
	o.mu.Unlock()
	return table()
}
