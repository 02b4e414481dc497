package dwarfunwind

import (
	"bytes"
	"math"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// An FDE is the call frame information of one function, or of one piece of it.
type FDE struct {
	Start, End uint64

	table   *Table
	cie     cie
	program cursor.Cursor
}

// IsSignal reports whether the entry describes a signal frame.
func (f *FDE) IsSignal() bool { return f.cie.signal }

// A cie is what the FDEs of a compilation share.
type cie struct {
	end         uint64 // where it ends in the section, which identifies it
	codeAlign   uint64
	dataAlign   int64
	ra          uint8
	encoding    uint8 // of an FDE's addresses
	addressSize int
	segmentSize uint64
	hasData     bool // FDEs have augmentation data
	signal      bool
	program     cursor.Cursor
}

// An entry is a CIE or an FDE, up to where the two differ.
type entry struct {
	body  cursor.Cursor // positions in it are offsets in the section
	end   uint64        // 0 if it is damaged
	isCIE bool
	cie   uint64 // the offset of an FDE's CIE
}

func (t *Table) readEntry(offset uint64) entry {
	c := cursor.At(t.binary.Frames.Data, offset)
	length, idSize := uint64(c.U32()), 4
	if length == math.MaxUint32 {
		if length = c.U64(); t.debug {
			idSize = 8
		}
	}
	start := uint64(c.Pos())
	if c.Skip(length); !c.OK() {
		return entry{}
	}
	e := entry{body: cursor.At(t.binary.Frames.Data[:c.Pos()], start), end: uint64(c.Pos())}
	if id := e.body.Uint(idSize); t.debug {
		e.isCIE, e.cie = id == math.MaxUint64>>(64-8*idSize), id
	} else {
		e.isCIE, e.cie = id == 0, start-id
	}
	return e
}

// readFDE parses the entry at offset into f, and reuses f's CIE if it is the same.
func (t *Table) readFDE(offset uint64, f *FDE) bool {
	e := t.readEntry(offset)
	if e.end == 0 || e.isCIE {
		return false
	}
	common := t.readEntry(e.cie)
	if !common.isCIE {
		return false
	}
	if common.end != f.cie.end && !t.readCIE(common, &f.cie) {
		f.cie.end = 0
		return false
	}
	c := &e.body
	c.Skip(f.cie.segmentSize)
	f.Start = t.pointer(c, f.cie.encoding, t.binary.Frames.Addr, f.cie.addressSize)
	f.Start &^= t.abi.ModeBit
	f.End = f.Start + t.pointer(c, f.cie.encoding&pointerFormat, 0, f.cie.addressSize)
	if f.cie.hasData {
		c.Skip(c.ULEB())
	}
	f.table, f.program = t, *c
	return c.OK() && f.End >= f.Start
}

// maxCIESize bounds what is read again for each FDE. Compilers write a few dozen bytes.
const maxCIESize = 1024

func (t *Table) readCIE(e entry, out *cie) bool {
	c := &e.body
	if c.Len() > maxCIESize {
		return false
	}
	*out = cie{end: e.end, addressSize: t.abi.WordSize}
	version, augmentation := c.U8(), c.CString()
	if version != 1 && version != 3 && version != 4 {
		return false
	}
	if rest, ok := bytes.CutPrefix(augmentation, []byte("eh")); ok {
		augmentation = rest
		c.Skip(uint64(out.addressSize))
	}
	if version == 4 {
		out.addressSize, out.segmentSize = int(c.U8()), uint64(c.U8())
	}
	out.codeAlign, out.dataAlign = c.ULEB(), c.SLEB()
	var ra uint64
	if version == 1 {
		ra = uint64(c.U8())
	} else {
		ra = c.ULEB()
	}
	out.ra = uint8(ra)

	data := *c
	if augmentation, out.hasData = bytes.CutPrefix(augmentation, []byte("z")); out.hasData {
		size := c.ULEB()
		data = *c
		c.Skip(size)
	}
letters:
	for _, letter := range augmentation {
		switch letter {
		case 'R':
			out.encoding = data.U8()
		case 'P': // the personality routine
			t.pointer(&data, data.U8()&^pointerIndirect, t.binary.Frames.Addr, out.addressSize)
		case 'L':
			data.U8()
		case 'S':
			out.signal = true
		case 'B', 'G': // arm64: signed with the B key; tagged stack
		default:
			if !out.hasData {
				return false
			}
			break letters // the length lets us pass over the rest
		}
	}
	out.program = *c
	return c.OK() && data.OK() && ra < frame.NumRegs && (out.addressSize == 4 || out.addressSize == 8)
}

// The DW_EH_PE encodings: a format, what it is relative to, and a flag.
const (
	pointerFormat = 0x0f
	pointerAbs    = 0x00
	pointerULEB   = 0x01
	pointerUData2 = 0x02
	pointerUData4 = 0x03
	pointerUData8 = 0x04
	pointerSigned = 0x08
	pointerSLEB   = 0x09
	pointerSData2 = 0x0a
	pointerSData4 = 0x0b
	pointerSData8 = 0x0c

	pointerBase    = 0x70
	pointerPCRel   = 0x10
	pointerTextRel = 0x20
	pointerDataRel = 0x30
	pointerFuncRel = 0x40
	pointerAligned = 0x50

	pointerIndirect = 0x80
	pointerOmit     = 0xff
)

// pointer reads an encoded pointer from a section at address origin.
// One relative to its function is returned as it stands.
func (t *Table) pointer(c *cursor.Cursor, encoding uint8, origin uint64, size int) uint64 {
	if encoding == pointerOmit {
		return 0
	}
	var v uint64
	switch here := origin + uint64(c.Pos()); encoding & pointerBase {
	case 0, pointerFuncRel:
	case pointerPCRel:
		v = here
	case pointerTextRel:
		v = t.binary.TextBase
	case pointerDataRel:
		if v = t.binary.DataBase; origin == t.binary.Header.Addr {
			v = origin // in the header it means the header
		}
	case pointerAligned:
		c.Skip(-here & uint64(size-1))
	default:
		c.Fail()
	}
	switch format := encoding & pointerFormat; format {
	case pointerAbs, pointerSigned:
		v += c.Uint(size)
	case pointerULEB:
		v += c.ULEB()
	case pointerSLEB:
		v += uint64(c.SLEB())
	case pointerUData2, pointerUData4, pointerUData8:
		v += c.Uint(1 << (format - 1))
	case pointerSData2, pointerSData4, pointerSData8:
		v += uint64(c.Int(1 << (format - pointerSLEB)))
	default:
		c.Fail()
	}
	v = t.abi.Wrap(v)
	if encoding&pointerIndirect != 0 {
		var target cursor.Cursor
		if t.binary.Memory != nil {
			target = cursor.New(t.binary.Memory(v))
		}
		if v = target.Uint(size); !target.OK() {
			c.Fail()
		}
	}
	return v
}
