package dwarfinfo

import (
	"errors"
	"fmt"
)

var errTooManyRanges = errors.New("too many address ranges")

// A spanReader reads the address ranges of entries.
type spanReader struct {
	spans []span
	// spent counts work against maxRangeEntries: entries can share one long
	// list, so the size of the file does not bound it.
	spent int
}

// read returns the code that e covers. The result is valid until the next call.
func (r *spanReader) read(u *unit, e *entry) []span {
	r.spans = r.spans[:0]
	switch {
	case r.spent > maxRangeEntries:
		u.fail(errTooManyRanges)
	case e.has(fieldRanges) && u.version >= 5:
		r.readRnglist(u, e.values[fieldRanges])
	case e.has(fieldRanges):
		r.readRangeList(u, e.number(fieldRanges))
	case e.has(fieldLowPC) && e.has(fieldHighPC):
		low, high := u.address(e.values[fieldLowPC]), e.values[fieldHighPC]
		if high.form == formAddr || high.isAddressIndex() {
			r.add(u, low, u.address(high))
		} else {
			r.add(u, low, low+high.n)
		}
	}
	return r.spans
}

func (r *spanReader) add(u *unit, low, high uint64) {
	if s, ok := u.object.data.code.span(low, high); ok {
		r.spans = append(r.spans, s)
	}
}

// addRelative adds a range that counts from base, unless that is a discarded function's.
func (r *spanReader) addRelative(u *unit, base, low, high uint64) {
	if base == 0 || u.object.data.code.contains(base) {
		r.add(u, base+low, base+high)
	}
}

// readRangeList reads a list in .debug_ranges, of DWARF 2 to 4.
func (r *spanReader) readRangeList(u *unit, offset uint64) {
	if skeleton := u.object.skeleton; skeleton != nil {
		offset += skeleton.root.number(fieldRangesBase)
	}
	c, base := u.object.ranges.at(offset), u.baseAddress
	size := int(u.addrSize)
	selectsBase := ^uint64(0) >> (64 - 8*size)
	for ; ; r.spent++ {
		switch low, high := c.Uint(size), c.Uint(size); {
		case !c.OK():
			u.fail(fmt.Errorf("range list: %w", c.Err()))
			return
		case low == 0 && high == 0:
			return
		case low == selectsBase:
			base = high
		default:
			r.addRelative(u, base, low, high)
		}
	}
}

// readRnglist reads a list in .debug_rnglists, of DWARF 5.
func (r *spanReader) readRnglist(u *unit, v value) {
	if v.form == formRnglistx {
		offset, ok := u.element(u.object.rnglists, u.rnglistsBase, v.n, u.offsetSize)
		if !ok {
			return
		}
		v.n = u.rnglistsBase + offset
	}
	c, base := u.object.rnglists.at(v.n), u.baseAddress
	size := int(u.addrSize)
	discarded := false // a base of 0 is real only as the unit's default
	for ; ; r.spent++ {
		switch c.U8() {
		case rleEndOfList:
			if !c.OK() {
				u.fail(fmt.Errorf("range list: %w", c.Err()))
			}
			return
		case rleBaseAddressx:
			base = u.indexedAddress(c.ULEB())
			discarded = base == 0
		case rleBaseAddress:
			base = c.Uint(size)
			discarded = base == 0
		case rleOffsetPair:
			if low, high := c.ULEB(), c.ULEB(); !discarded {
				r.addRelative(u, base, low, high)
			}
		case rleStartxEndx:
			r.add(u, u.indexedAddress(c.ULEB()), u.indexedAddress(c.ULEB()))
		case rleStartxLength:
			low := u.indexedAddress(c.ULEB())
			r.add(u, low, low+c.ULEB())
		case rleStartEnd:
			r.add(u, c.Uint(size), c.Uint(size))
		case rleStartLength:
			low := c.Uint(size)
			r.add(u, low, low+c.ULEB())
		default:
			c.Fail()
		}
	}
}
