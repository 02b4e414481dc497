package dwarfinfo

import (
	"errors"
	"fmt"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// A unit is a compilation, partial or type unit. All but its object, its offset
// and, if it was streamed, its data are set by load. Positions in a unit count from its first byte.
type unit struct {
	object *object
	offset uint64

	loadOnce sync.Once
	loaded   bool
	encoding
	data         []byte
	kind         uint8
	abbrevOffset uint64
	rootPos      uint64
	root         entry
	dwoID        uint64

	baseAddress                            uint64
	addrBase, strOffsetsBase, rnglistsBase uint64

	abbrevsOnce sync.Once
	abbrevTable *abbrevTable

	scopesMu sync.Mutex
	scopes   map[uint64][]scope // by the position of their parent, once needed

	clangTypesOnce sync.Once
	clangTypes     map[string]uint64 // the position of each "$_7"
}

// load reads the unit's header and root entry, and reports whether they are sound.
func (u *unit) load() bool {
	u.loadOnce.Do(func() {
		err := u.readHeader()
		if err == nil {
			err = u.readRoot()
		}
		u.fail(err)
		u.loaded = err == nil
	})
	return u.loaded
}

func (u *unit) readHeader() error {
	if u.data == nil {
		u.data, _, _ = u.object.info.record(u.offset)
	}
	c := cursor.New(u.data)
	if _, u.offsetSize = readLength(&c); !c.OK() {
		return errPastEnd
	}
	switch u.version = c.U16(); u.version {
	case 2, 3, 4:
		u.kind, u.abbrevOffset, u.addrSize = utCompile, c.Uint(int(u.offsetSize)), c.U8()
	case 5:
		u.kind, u.addrSize, u.abbrevOffset = c.U8(), c.U8(), c.Uint(int(u.offsetSize))
	default:
		return fmt.Errorf("unknown DWARF version %d", u.version)
	}
	switch u.kind {
	case utSkeleton, utSplitCompile:
		u.dwoID = c.U64()
	case utType, utSplitType:
		c.Skip(8 + uint64(u.offsetSize))
	}
	if u.addrSize != 4 && u.addrSize != 8 {
		return fmt.Errorf("unknown address size %d", u.addrSize)
	}
	u.rootPos = uint64(c.Pos())
	return c.Err()
}

func (u *unit) readRoot() error {
	// Without .debug_aranges every root is read, so leave the other abbreviations for later.
	c := cursor.At(u.data, u.rootPos)
	ahead := c
	table := readAbbrevs(u.object.abbrev.at(u.abbrevOffset), u.encoding, ahead.ULEB())
	if a := table.next(&c); a != nil {
		table.read(&c, a, &u.root)
	}
	if u.root.has(fieldDWOID) {
		u.dwoID = u.root.number(fieldDWOID)
	}
	if skeleton := u.object.skeleton; skeleton != nil {
		u.inherit(skeleton)
		return c.Err()
	}
	u.addrBase = u.root.number(fieldAddrBase)
	u.strOffsetsBase = u.root.number(fieldStrOffsetsBase)
	u.rnglistsBase = u.root.number(fieldRnglistsBase)
	if u.root.has(fieldLowPC) {
		u.baseAddress = u.address(u.root.values[fieldLowPC])
	}
	return c.Err()
}

func (u *unit) abbrevs() *abbrevTable {
	u.abbrevsOnce.Do(func() { u.abbrevTable = u.object.abbrevTable(abbrevKey{u.abbrevOffset, u.encoding}) })
	return u.abbrevTable
}

// fail notes damage in the unit, if err is not nil.
func (u *unit) fail(err error) {
	switch {
	case err == nil:
	case u.object.skeleton != nil:
		u.object.skeleton.fail(fmt.Errorf("its split unit: %w", err))
	case u.object != u.object.data.main:
		u.object.data.failf("DWARF unit at %#x of the alternate file: %w", u.offset, err)
	default:
		u.object.data.fail(u.offset+1, fmt.Errorf("DWARF unit at %#x: %w", u.offset, err))
	}
}

// element returns the number at index in the array at base in s.
func (u *unit) element(s section, base, index uint64, size uint8) (n uint64, ok bool) {
	c := s.at(base + index*uint64(size))
	if n = c.Uint(int(size)); !c.OK() {
		u.fail(errors.New("an index is out of range"))
	}
	return n, c.OK()
}

// address returns the address that v holds or indexes, or 0.
func (u *unit) address(v value) uint64 {
	if v.isAddressIndex() {
		return u.indexedAddress(v.n)
	}
	return v.n
}

func (u *unit) indexedAddress(index uint64) uint64 {
	addr, _ := u.element(u.object.addr, u.addrBase, index, u.addrSize)
	return addr
}

// text returns a field of e as a string, or "".
func (u *unit) text(e *entry, f field) string {
	if !e.has(f) {
		return ""
	}
	return string(u.stringBytes(e.values[f], u.data))
}

// stringBytes returns the string that v, which was read from the given data, stands for.
func (u *unit) stringBytes(v value, data []byte) []byte {
	switch o := u.object; v.form {
	case formString:
	case formStrp:
		data = o.str.all()
	case formLineStrp:
		data = o.lineStr.all()
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		var ok bool
		if v.n, ok = u.element(o.strOffsets, u.strOffsetsBase, v.n, u.offsetSize); !ok {
			return nil
		}
		data = o.str.all()
	case formStrpSup, formGNUStrpAlt:
		if o = o.data.alt(); o == nil {
			return nil
		}
		data = o.str.all()
	default:
		return nil
	}
	if v.n >= uint64(len(data)) {
		u.fail(errors.New("a string lies outside its section"))
		return nil
	}
	return cursor.Text(data[v.n:min(v.n+maxString, uint64(len(data)))])
}

// A reference is where an entry is. The zero reference leads nowhere.
type reference struct {
	unit *unit
	pos  uint64
}

// resolve returns the entry that v refers to, in this unit, another one or the alternate file.
func (u *unit) resolve(v value) reference {
	o := u.object
	switch {
	case v.isUnitReference():
		return reference{u, v.n}
	case v.form == formRefAddr:
		if v.n-u.offset < uint64(len(u.data)) {
			return reference{u, v.n - u.offset}
		}
	case v.form == formGNURefAlt || v.form == formRefSup4 || v.form == formRefSup8:
		if o = o.data.alt(); o == nil {
			return reference{}
		}
	default:
		return reference{}
	}
	target := o.unitAround(v.n)
	if target == nil {
		u.fail(errors.New("refers to a unit that cannot be read"))
		return reference{}
	}
	return reference{target, v.n - target.offset}
}

// read reads the entry at r into e, and reports whether there is one.
func (r reference) read(e *entry) bool {
	if r.unit == nil {
		return false
	}
	table, c := r.unit.abbrevs(), cursor.At(r.unit.data, r.pos)
	a := table.next(&c)
	if a != nil {
		table.read(&c, a, e)
	}
	if a == nil || !c.OK() {
		r.unit.fail(fmt.Errorf("no entry at offset %#x", r.pos))
		return false
	}
	return true
}
