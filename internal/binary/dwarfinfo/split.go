package dwarfinfo

import (
	"fmt"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// withEntries returns the split unit that u stands for, or else u itself.
// A skeleton keeps its line table, and clang can leave inlined calls in it too.
func (u *unit) withEntries() *unit {
	if !u.root.has(fieldDWOName) {
		return u
	}
	d := u.object.data
	if split := d.dwp().find(u); split != nil {
		return split
	}
	name := u.text(&u.root, fieldDWOName)
	var f *elffile.File
	if d.companions.DWO != nil {
		f = d.companions.DWO(u.text(&u.root, fieldCompDir), name)
	}
	if f == nil {
		d.fail(u.offset+1, fmt.Errorf("split debug file %s not found", name))
		return u
	}
	// With type units, GCC writes one section of this name for each.
	for _, s := range f.Sections {
		if s.Name != ".debug_info.dwo" {
			continue
		}
		o := newSplitObject(u, f)
		o.info = section{source: s, size: s.Size}
		if split := o.splitUnit(); split != nil {
			return split
		}
	}
	d.fail(u.offset+1, fmt.Errorf("split debug file %s is from another build", name))
	return u
}

// newSplitObject returns the sections of f, but for those with relocations, which stay in the binary.
func newSplitObject(skeleton *unit, f *elffile.File) *object {
	o := newObject(skeleton.object.data, f, ".dwo")
	o.skeleton, o.addr, o.ranges = skeleton, skeleton.object.addr, skeleton.object.ranges
	return o
}

// splitUnit returns the unit that has the skeleton's id, or nil.
func (o *object) splitUnit() *unit {
	for _, offset := range o.unitStarts(o.info.size) {
		if u := o.unitAt(offset); u.load() && u.dwoID == o.skeleton.dwoID && (u.kind == utCompile || u.kind == utSplitCompile) {
			return u
		}
	}
	return nil
}

// inherit sets the bases that a split unit does not state.
func (u *unit) inherit(skeleton *unit) {
	u.baseAddress, u.addrBase = skeleton.baseAddress, skeleton.addrBase
	if u.version >= 5 {
		// Each table starts right after its header.
		lengthSize := uint64(2*u.offsetSize - 4)
		u.strOffsetsBase, u.rnglistsBase = lengthSize+4, lengthSize+8
	}
}

// A dwpIndex is the .debug_cu_index of a DWARF package: a hash table from unit
// id to row, and for each row the unit's offset and size in each section.
type dwpIndex struct {
	file                     *elffile.File
	version                  uint16
	columns, slots           uint64
	ids, rows                []byte
	sections, offsets, sizes []byte
}

func (d *Data) openDWP() *dwpIndex {
	if d.companions.DWP == nil {
		return nil
	}
	f := d.companions.DWP()
	if f == nil {
		return nil
	}
	c := cursor.New(f.Section(".debug_cu_index").Data())
	x := &dwpIndex{file: f, version: uint16(c.U32()), columns: uint64(c.U32())}
	units := uint64(c.U32())
	x.slots = uint64(c.U32())
	x.ids, x.rows, x.sections = c.Array(x.slots, 8), c.Array(x.slots, 4), c.Array(x.columns, 4)
	x.offsets, x.sizes = c.Array(units*x.columns, 4), c.Array(units*x.columns, 4)
	if !c.OK() || x.version != 2 && x.version != 5 {
		d.failf("DWARF package %s has no usable index", f.Path)
		return nil
	}
	return x
}

// find returns the split unit of a skeleton, or nil.
func (x *dwpIndex) find(skeleton *unit) *unit {
	if x == nil {
		return nil
	}
	row := x.row(skeleton.dwoID)
	if row == 0 {
		return nil
	}
	o := newSplitObject(skeleton, x.file)
	for column := range x.columns {
		var s *section
		switch kind := cell(x.sections, column, 4); {
		case kind == sectInfo:
			s = &o.info
		case kind == sectAbbrev:
			s = &o.abbrev
		case kind == sectStrOffsets:
			s = &o.strOffsets
		case kind == sectRnglists && x.version == 5:
			s = &o.rnglists
		default:
			continue
		}
		i := (row-1)*x.columns + column
		s.start, s.size = cell(x.offsets, i, 4), cell(x.sizes, i, 4)
	}
	return o.splitUnit()
}

// row returns the row of a unit, counting from 1, or 0.
func (x *dwpIndex) row(id uint64) uint64 {
	mask := x.slots - 1
	slot, stride := id&mask, id>>32&mask|1
	for range x.slots {
		if row := cell(x.rows, slot, 4); row == 0 || cell(x.ids, slot, 8) == id {
			return row
		}
		slot = (slot + stride) & mask
	}
	return 0
}

// cell returns a number from an array, or 0 past its end.
func cell(array []byte, index uint64, size int) uint64 {
	c := cursor.At(array, index*uint64(size))
	return c.Uint(size)
}
