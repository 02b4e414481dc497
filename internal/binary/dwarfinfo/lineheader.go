package dwarfinfo

import (
	"fmt"
	"path"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// A position is a line in one of a line table's files.
type position struct {
	file, line uint32
	known      bool
}

// A lineTable is the header of a unit's line program.
type lineTable struct {
	unit *unit
	data []byte
	encoding
	program cursor.Cursor

	instructionSize uint8
	lineBase        int8
	lineRange       uint8
	opcodeBase      uint8
	operandCounts   []byte

	compDir     string
	dirs, files []fileEntry
}

// A fileEntry is a file or a directory.
type fileEntry struct {
	name value
	dir  uint64
	path string // once it is needed
}

func (t *lineTable) readHeader() error {
	u := t.unit
	var c cursor.Cursor
	t.data, c, t.offsetSize = u.object.line.record(u.root.number(fieldStmtList))
	if !c.OK() {
		return errPastEnd
	}
	t.version, t.addrSize, t.compDir = c.U16(), u.addrSize, u.text(&u.root, fieldCompDir)
	if t.version < 2 || t.version > 5 {
		return fmt.Errorf("unknown version %d", t.version)
	}
	if t.version == 5 {
		c.Skip(2) // sizes of an address and a segment selector
	}
	headerSize := c.Uint(int(t.offsetSize))
	t.program = c
	t.program.Skip(headerSize)
	t.instructionSize = c.U8()
	if t.version >= 4 {
		c.Skip(1) // operations per instruction, which is for VLIW
	}
	c.Skip(1) // default_is_stmt
	t.lineBase, t.lineRange, t.opcodeBase = int8(c.U8()), c.U8(), c.U8()
	t.operandCounts = c.Bytes(uint64(t.opcodeBase) - 1)
	if t.lineRange == 0 {
		c.Fail()
	}
	if t.version == 5 {
		t.dirs = t.readEntries(&c)
		t.files = t.readEntries(&c)
		return c.Err()
	}
	// Before version 5, both lists count from 1.
	t.dirs, t.files = make([]fileEntry, 1, 16), make([]fileEntry, 1, 64)
	for !atListEnd(&c) {
		t.dirs = append(t.dirs, fileEntry{name: t.read(&c, formString)})
	}
	for !atListEnd(&c) {
		t.readOldFile(&c)
	}
	return c.Err()
}

// atListEnd reports whether a zero byte is next, and if so passes it.
func atListEnd(c *cursor.Cursor) bool {
	ahead := *c
	if ahead.U8() != 0 {
		return false
	}
	*c = ahead
	return true
}

func (t *lineTable) readOldFile(c *cursor.Cursor) {
	t.files = append(t.files, fileEntry{name: t.read(c, formString), dir: c.ULEB()})
	c.ULEB() // time
	c.ULEB() // size
}

// readEntries reads a version 5 list of directories or files.
func (t *lineTable) readEntries(c *cursor.Cursor) []fileEntry {
	type column struct {
		content uint64
		form    uint16
	}
	columns := make([]column, c.U8())
	for i := range columns {
		columns[i] = column{c.ULEB(), uint16(c.ULEB())}
	}
	count := c.ULEB()
	if count > uint64(c.Len()) {
		c.Fail()
		return nil
	}
	entries := make([]fileEntry, 0, min(count, 1<<10))
	for ; count > 0 && c.OK(); count-- {
		var e fileEntry
		for _, col := range columns {
			switch v := t.read(c, col.form); col.content {
			case lnctPath:
				e.name = v
			case lnctDirectoryIndex:
				e.dir = v.n
			}
		}
		entries = append(entries, e)
	}
	return entries
}

// path returns the full name of a position's file, or "".
func (t *lineTable) path(at position) string {
	if !at.known || uint64(at.file) >= uint64(len(t.files)) {
		return ""
	}
	f := &t.files[at.file]
	if f.path == "" && f.name.form != 0 {
		name, dir := string(t.unit.stringBytes(f.name, t.data)), ""
		if f.dir < uint64(len(t.dirs)) {
			dir = string(t.unit.stringBytes(t.dirs[f.dir].name, t.data))
		}
		// Directory 0 of version 5 is the compilation directory itself, even if relative.
		if t.version < 5 || f.dir != 0 || dir == "" {
			dir = under(t.compDir, dir)
		}
		f.path = under(dir, name)
	}
	return f.path
}

// under returns the clean path of name, which may be relative to dir.
func under(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}
