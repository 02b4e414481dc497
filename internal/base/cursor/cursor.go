// Package cursor reads little-endian binary data with bounds checks.
//
// A Cursor remembers its first failure and yields zeros from then on, so a
// decoder reads straight down and checks once.
package cursor

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A Cursor is a position in a byte slice. It is a small value: copy it to look ahead.
type Cursor struct {
	data   []byte
	pos    int
	failAt int // offset of the first failure, plus one
}

// New returns a cursor at the start of data.
func New(data []byte) Cursor { return Cursor{data: data} }

// At returns a cursor at an offset in data. It has failed if the offset is past the end.
func At(data []byte, offset uint64) Cursor {
	c := Cursor{data: data}
	c.Skip(offset)
	return c
}

// Pos returns the offset of the next byte.
func (c *Cursor) Pos() int { return c.pos }

// Len returns the number of bytes left, which is 0 after a failure.
func (c *Cursor) Len() int { return len(c.data) - c.pos }

// OK reports whether every read so far has succeeded.
func (c *Cursor) OK() bool { return c.failAt == 0 }

// Err describes the first failure, or is nil.
func (c *Cursor) Err() error {
	if c.OK() {
		return nil
	}
	return fmt.Errorf("truncated or malformed at offset %#x", c.failAt-1)
}

// Fail marks the data as malformed at the current position.
func (c *Cursor) Fail() {
	if c.failAt == 0 {
		c.failAt = c.pos + 1
	}
	c.pos = len(c.data)
}

// Skip moves n bytes on.
func (c *Cursor) Skip(n uint64) {
	if n > uint64(len(c.data)-c.pos) {
		c.Fail()
		return
	}
	c.pos += int(n)
}

// Seek moves to an offset, unless the cursor has failed.
func (c *Cursor) Seek(offset uint64) {
	if c.failAt != 0 || offset > uint64(len(c.data)) {
		c.Fail()
		return
	}
	c.pos = int(offset)
}

// Bytes returns the next n bytes without copying them.
func (c *Cursor) Bytes(n uint64) []byte {
	if n > uint64(len(c.data)-c.pos) {
		c.Fail()
		return nil
	}
	c.pos += int(n)
	return c.data[c.pos-int(n) : c.pos]
}

// Array returns the bytes of count elements of the given size, whatever their product.
func (c *Cursor) Array(count uint64, size int) []byte {
	if count > uint64(c.Len()) {
		c.Fail()
		return nil
	}
	return c.Bytes(count * uint64(size))
}

// Rest returns all the bytes that are left.
func (c *Cursor) Rest() []byte { return c.Bytes(uint64(c.Len())) }

// U8 reads one byte.
func (c *Cursor) U8() uint8 {
	if c.pos >= len(c.data) {
		c.Fail()
		return 0
	}
	c.pos++
	return c.data[c.pos-1]
}

// U16 reads two bytes.
func (c *Cursor) U16() uint16 {
	if len(c.data)-c.pos < 2 {
		c.Fail()
		return 0
	}
	c.pos += 2
	return binary.LittleEndian.Uint16(c.data[c.pos-2:])
}

// U32 reads four bytes.
func (c *Cursor) U32() uint32 {
	if len(c.data)-c.pos < 4 {
		c.Fail()
		return 0
	}
	c.pos += 4
	return binary.LittleEndian.Uint32(c.data[c.pos-4:])
}

// U64 reads eight bytes.
func (c *Cursor) U64() uint64 {
	if len(c.data)-c.pos < 8 {
		c.Fail()
		return 0
	}
	c.pos += 8
	return binary.LittleEndian.Uint64(c.data[c.pos-8:])
}

// Uint reads an unsigned integer of 1 to 8 bytes.
func (c *Cursor) Uint(size int) uint64 {
	switch {
	case size == 8:
		return c.U64()
	case size == 4:
		return uint64(c.U32())
	case size < 1 || size > 8:
		c.Fail()
		return 0
	}
	var v uint64
	for i, b := range c.Bytes(uint64(size)) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

// Int reads a signed integer of 1 to 8 bytes.
func (c *Cursor) Int(size int) int64 {
	unused := uint(64-8*size) & 63
	return int64(c.Uint(size)<<unused) >> unused
}

// ULEB reads an unsigned LEB128 number. Bits past the 64th are dropped.
func (c *Cursor) ULEB() uint64 {
	var v uint64
	for shift := uint(0); c.pos < len(c.data); shift += 7 {
		b := c.data[c.pos]
		c.pos++
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	c.Fail()
	return 0
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	start := c.pos
	v := int64(c.ULEB())
	if bits := 7 * (c.pos - start); bits < 64 {
		return v << (64 - bits) >> (64 - bits)
	}
	return v
}

// CString returns the bytes up to the next NUL, and moves past it.
func (c *Cursor) CString() []byte {
	n := bytes.IndexByte(c.data[c.pos:], 0)
	if n < 0 {
		c.Fail()
		return nil
	}
	c.pos += n + 1
	return c.data[c.pos-n-1 : c.pos-1]
}

// Text returns data up to its first NUL, or all of it.
func Text(data []byte) []byte {
	text, _, _ := bytes.Cut(data, []byte{0})
	return text
}
