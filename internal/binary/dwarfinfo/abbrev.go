package dwarfinfo

import "github.com/perfunwind/perfunwind/internal/base/cursor"

// A field is an attribute that we have a use for.
type field uint8

const (
	unused field = iota
	fieldSibling
	fieldName
	fieldLinkageName
	fieldOrigin // abstract origin or specification
	fieldDeclFile
	fieldDeclLine
	fieldDeclColumn
	fieldLowPC
	fieldHighPC
	fieldRanges
	fieldCallFile
	fieldCallLine
	fieldStmtList
	fieldLanguage
	fieldCompDir
	fieldStrOffsetsBase
	fieldAddrBase
	fieldRnglistsBase
	fieldRangesBase
	fieldDWOName
	fieldDWOID
	fieldCount
)

var standardFields = [...]field{
	atSibling: fieldSibling, atName: fieldName, atLinkageName: fieldLinkageName,
	atAbstractOrigin: fieldOrigin, atSpecification: fieldOrigin,
	atDeclFile: fieldDeclFile, atDeclLine: fieldDeclLine, atDeclColumn: fieldDeclColumn,
	atLowPC: fieldLowPC, atHighPC: fieldHighPC, atRanges: fieldRanges,
	atCallFile: fieldCallFile, atCallLine: fieldCallLine,
	atStmtList: fieldStmtList, atLanguage: fieldLanguage, atCompDir: fieldCompDir,
	atStrOffsetsBase: fieldStrOffsetsBase, atAddrBase: fieldAddrBase,
	atRnglistsBase: fieldRnglistsBase, atDWOName: fieldDWOName,
}

func fieldOf(attribute uint64) field {
	if attribute < uint64(len(standardFields)) {
		return standardFields[attribute]
	}
	switch attribute {
	case atMIPSLinkageName:
		return fieldLinkageName
	case atGNUAddrBase:
		return fieldAddrBase
	case atGNURangesBase:
		return fieldRangesBase
	case atGNUDWOName:
		return fieldDWOName
	case atGNUDWOID:
		return fieldDWOID
	}
	return unused
}

// A fieldSet has one bit for each field.
type fieldSet uint32

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

// An abbrev is an abbreviation, reduced to the steps that read its fields.
type abbrev struct {
	fields              fieldSet
	firstStep, lastStep uint32 // in the table's steps
	tail                uint16 // bytes after the last step
	size                int16  // of all the attributes, or variableSize
	tag                 uint16
	hasChildren         bool
}

// A step passes over unused attributes of fixed size, then reads one attribute.
type step struct {
	constant uint64 // of formImplicitConst
	skip     uint16
	form     uint16
	size     int8
	field    field
}

// An abbrevTable holds the abbreviations of units of one encoding.
type abbrevTable struct {
	encoding encoding
	dense    []abbrev // by code, from 1: compilers number them in order
	sparse   map[uint64]*abbrev
	steps    []step
}

// readAbbrevs reads the table at c, stopping early after the code last if that is not 0.
// Damage shows later, as an unknown code.
func readAbbrevs(c cursor.Cursor, enc encoding, last uint64) *abbrevTable {
	t := &abbrevTable{encoding: enc}
	if last == 0 {
		t.dense, t.steps = make([]abbrev, 0, 128), make([]step, 0, 384)
	}
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		a := t.readAbbrev(&c)
		if !c.OK() {
			break
		}
		if code == uint64(len(t.dense))+1 {
			t.dense = append(t.dense, a)
		} else {
			if t.sparse == nil {
				t.sparse = map[uint64]*abbrev{}
			}
			t.sparse[code] = new(a)
		}
		if code == last {
			break
		}
	}
	return t
}

func (t *abbrevTable) readAbbrev(c *cursor.Cursor) abbrev {
	a := abbrev{tag: uint16(c.ULEB()), hasChildren: c.U8() != 0, firstStep: uint32(len(t.steps))}
	for range maxAttributes {
		attribute, form := c.ULEB(), uint16(c.ULEB())
		if attribute == 0 && form == 0 {
			a.lastStep = uint32(len(t.steps))
			return a
		}
		s := step{skip: a.tail, form: form, size: int8(t.encoding.size(form)), field: fieldOf(attribute)}
		if (s.field == fieldDeclFile || s.field == fieldDeclColumn) && !isLabelled(a.tag) {
			s.field = unused // most entries have these two
		}
		if form == formImplicitConst {
			s.constant = uint64(c.SLEB())
		}
		if s.size == variableSize {
			a.size = variableSize
		} else if a.size != variableSize {
			a.size += int16(s.size)
		}
		if s.field == unused && s.size != variableSize {
			a.tail += uint16(s.size)
			continue
		}
		a.fields |= 1 << s.field
		a.tail = 0
		t.steps = append(t.steps, s)
	}
	c.Fail()
	return a
}

// next reads an entry's code and returns its abbreviation. It returns nil at
// the end of a list of children, and on damage, which fails c.
func (t *abbrevTable) next(c *cursor.Cursor) *abbrev {
	code := c.ULEB()
	if code-1 < uint64(len(t.dense)) {
		return &t.dense[code-1]
	}
	if code == 0 {
		return nil
	}
	a := t.sparse[code]
	if a == nil {
		c.Fail()
	}
	return a
}

// An entry holds the fields of a debugging information entry.
// It is meant for reuse: values of fields that it does not have are stale.
type entry struct {
	fieldSet
	values [fieldCount]value
}

// number returns a field's number, or 0.
func (e *entry) number(f field) uint64 {
	if !e.has(f) {
		return 0
	}
	return e.values[f].n
}

// jumpToSibling moves c past the children of e, and reports whether e says where that is.
func (e *entry) jumpToSibling(c *cursor.Cursor) bool {
	sibling := e.values[fieldSibling]
	if !e.has(fieldSibling) || !sibling.isUnitReference() || sibling.n < uint64(c.Pos()) {
		return false
	}
	c.Seek(sibling.n)
	return true
}

// read reads the attributes at c into e.
func (t *abbrevTable) read(c *cursor.Cursor, a *abbrev, e *entry) {
	e.fieldSet = a.fields
	steps := t.steps[a.firstStep:a.lastStep]
	for i := range steps {
		s := &steps[i]
		c.Skip(uint64(s.skip))
		v := value{s.constant, s.form}
		switch s.size {
		case 0:
		case 1:
			v.n = uint64(c.U8())
		case 2:
			v.n = uint64(c.U16())
		case 4:
			v.n = uint64(c.U32())
		case 8:
			v.n = c.U64()
		default:
			v = t.encoding.read(c, s.form)
		}
		e.values[s.field] = v
	}
	c.Skip(uint64(a.tail))
}

// skip passes over the attributes at c. It may overwrite scratch.
func (t *abbrevTable) skip(c *cursor.Cursor, a *abbrev, scratch *entry) {
	if a.size == variableSize {
		t.read(c, a, scratch)
		return
	}
	c.Skip(uint64(a.size))
}
