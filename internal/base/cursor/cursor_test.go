package cursor

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"
)

// Each read gets exactly its bytes, and then one too few.
func TestReads(t *testing.T) {
	length := func(b []byte) int64 { return int64(len(b)) }
	for _, c := range []struct {
		name, data string
		read       func(*Cursor) int64
		want       int64
	}{
		{"U8", "\xfe", func(c *Cursor) int64 { return int64(c.U8()) }, 0xfe},
		{"U16", "\x01\xfe", func(c *Cursor) int64 { return int64(c.U16()) }, 0xfe01},
		{"U32", "\x01\x02\x03\xfe", func(c *Cursor) int64 { return int64(c.U32()) }, 0xfe030201},
		{"U64", "\x01\x00\x00\x00\x00\x00\x00\x7f", func(c *Cursor) int64 { return int64(c.U64()) }, 0x7f<<56 + 1},
		{"Uint", "\x01\x02\xfe", func(c *Cursor) int64 { return int64(c.Uint(3)) }, 0xfe0201},
		{"Int, negative", "\x00\x00\x80", func(c *Cursor) int64 { return c.Int(3) }, -1 << 23},
		{"Int, positive", "\xff\xff\x7f", func(c *Cursor) int64 { return c.Int(3) }, 1<<23 - 1},
		{"Int, 8 bytes", "\xfe\xff\xff\xff\xff\xff\xff\xff", func(c *Cursor) int64 { return c.Int(8) }, -2},
		{"SLEB 63", "\x3f", (*Cursor).SLEB, 63},
		{"SLEB -64", "\x40", (*Cursor).SLEB, -64},
		{"SLEB 127", "\xff\x00", (*Cursor).SLEB, 127},
		{"SLEB -129", "\xff\x7e", (*Cursor).SLEB, -129},
		{"SLEB, 9 bytes", strings.Repeat("\x80", 8) + "\x40", (*Cursor).SLEB, -1 << 62},
		{"SLEB, least", strings.Repeat("\x80", 9) + "\x7f", (*Cursor).SLEB, math.MinInt64},
		{"ULEB, padded", "\x85" + strings.Repeat("\x80", 20) + "\x00", func(c *Cursor) int64 { return int64(c.ULEB()) }, 5},
		{"Bytes", "abc", func(c *Cursor) int64 { return length(c.Bytes(3)) }, 3},
		{"Array", "abcdef", func(c *Cursor) int64 { return length(c.Array(2, 3)) }, 6},
		{"CString", "ab\x00", func(c *Cursor) int64 { return length(c.CString()) }, 2},
		{"Skip", "ab", func(c *Cursor) int64 { c.Skip(2); return 0 }, 0},
		{"Seek", "ab", func(c *Cursor) int64 { c.Seek(2); return 0 }, 0},
	} {
		whole, cut := New([]byte(c.data)), New([]byte(c.data[:len(c.data)-1]))
		if got := c.read(&whole); got != c.want || whole.Err() != nil || whole.Len() != 0 {
			t.Errorf("%s = %d with %d bytes left (%v), want %d", c.name, got, whole.Len(), whole.Err(), c.want)
		}
		if got := c.read(&cut); got != 0 || cut.OK() {
			t.Errorf("%s, cut short = %d (%v)", c.name, got, cut.Err())
		}
	}
}

func TestULEBAgreesWithUvarint(t *testing.T) {
	for shift := range 65 {
		for _, want := range []uint64{1<<shift - 1, 1 << shift} {
			if c := New(binary.AppendUvarint(nil, want)); c.ULEB() != want || c.Len() != 0 {
				t.Errorf("misread %#x", want)
			}
		}
	}
}

func TestFirstFailureStays(t *testing.T) {
	for name, fail := range map[string]func(*Cursor){
		"a length that wraps":  func(c *Cursor) { c.Bytes(math.MaxUint64) },
		"a product that wraps": func(c *Cursor) { c.Array(1<<61, 8) },
		"a size of 9":          func(c *Cursor) { c.Uint(9) },
		"a size of 0":          func(c *Cursor) { c.Int(0) },
	} {
		c := At([]byte("0123456789abcdef"), 3)
		fail(&c)
		c.Seek(0)
		if c.U8() != 0 || c.Len() != 0 || c.OK() || !strings.HasSuffix(c.Err().Error(), "offset 0x3") {
			t.Errorf("after %s: %d bytes left, %v", name, c.Len(), c.Err())
		}
	}
}
