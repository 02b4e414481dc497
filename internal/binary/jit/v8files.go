package jit

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// Node 20 often frees a script's path before it writes it to a line record. The
// length is right, but the first bytes are the allocator's, NULs among them.
const freedPrefix = 16

// v8Script returns the absolute path or file URL in "f PATH:LINE:COLUMN", or nil.
func v8Script(function string) []byte {
	start := strings.Index(function, " /")
	if start < 0 {
		start = strings.Index(function, " file:")
	}
	if start < 0 {
		return nil
	}
	script := function[start+1:]
	for range 2 {
		if head := strings.TrimRight(script, "0123456789"); strings.HasSuffix(head, ":") {
			script = head[:len(head)-1]
		}
	}
	return []byte(script)
}

// readV8File reads the file name of a line entry. For a damaged name it returns
// the function's own script if what remains agrees with it, and otherwise nil.
func (c *Code) readV8File(table *cursor.Cursor, last bool, script []byte) []byte {
	ahead := *table
	rest := ahead.Rest()
	size := 0
	if last {
		// Padding follows, and a short damaged name may itself end in NULs.
		size = len(bytes.TrimRight(rest, "\x00"))
		if size < len(script) && len(script) < len(rest) && !isText(rest[:size]) {
			size = len(script)
		}
	} else {
		// The name ends at the NUL that the next entry's address follows.
		for size+9 <= len(rest) && (rest[size] != 0 || binary.LittleEndian.Uint64(rest[size+1:])-c.lineOff > c.Size) {
			size++
		}
	}
	name := table.Bytes(uint64(size))
	table.Skip(1)
	kept := min(len(name), freedPrefix)
	switch {
	case isText(name):
		return name
	case len(name) == len(script) && bytes.Equal(name[kept:], script[kept:]):
		return script
	}
	return nil
}

func isText(name []byte) bool {
	return !bytes.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == utf8.RuneError })
}
