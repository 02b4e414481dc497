package dwarfunwind

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
)

// pack lays strings and fixed-size numbers end to end.
func pack(values ...any) string {
	var data []byte
	for _, v := range values {
		if text, ok := v.(string); ok {
			v = []byte(text)
		}
		var err error
		if data, err = binary.Append(data, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
	return string(data)
}

const (
	framesAddr = 0x2000
	factors    = "\x01\x78\x10"         // code 1, data -8, return address in column 16
	atEntry    = "\x0c\x07\x08\x90\x01" // entryRow
	plainCIE   = "\x01\x00" + factors + atEntry
)

func augmentedCIE(letters, data string) string {
	return pack("\x01", letters, "\x00", factors, uint8(len(data)), data, atEntry)
}

// ehFrame returns a section of one CIE and one FDE, given what follows their ids.
func ehFrame(cie, fde string) []byte {
	return []byte(pack(uint32(4+len(cie)), uint32(0), cie, uint32(4+len(fde)), uint32(8+len(cie)+4), fde))
}

func tableOf(cie, fde string) *Table {
	return NewEHFrame(frame.AMD64, EHFrame{
		Frames: Section{ehFrame(cie, fde), framesAddr}, TextBase: 0x800, DataBase: 0x3000,
		Memory: func(addr uint64) []byte { return map[uint64][]byte{0x5000: []byte(pack(uint64(0x1000)))}[addr] },
	})
}

// checkCovers checks that a table describes the 16 bytes at start and no others, or if start is 0, nothing at 0x1000.
func checkCovers(t *testing.T, name string, table *Table, start uint64) {
	t.Helper()
	want := map[uint64]string{start - 1: noEntry, start: entryRow, start + 15: entryRow, start + 16: noEntry}
	if start == 0 {
		want = map[uint64]string{0x1000: noEntry}
	}
	for addr, want := range want {
		if got := rowAt(table, addr); got != want {
			t.Errorf("%s: at %#x: %s, want %s", name, addr, got, want)
		}
	}
}

func TestPointerEncodings(t *testing.T) {
	here := int32(framesAddr + 8 + len(augmentedCIE("zR", "x")) + 8) // the address of the FDE's first field
	for _, c := range []struct {
		name     string
		encoding uint8
		fields   string
		start    uint64
	}{
		{"absptr", 0x00, pack(uint64(1<<40), uint64(16)), 1 << 40},
		{"signed", 0x08, pack(uint64(1<<40), uint64(16)), 1 << 40},
		{"uleb128", 0x01, "\x80\x40\x10", 0x2000},
		{"udata2", 0x02, pack(uint16(0x8000), uint16(16)), 0x8000},
		{"udata4", 0x03, pack(uint32(1<<31), uint32(16)), 1 << 31},
		{"udata8", 0x04, pack(uint64(1<<63), uint64(16)), 1 << 63},
		{"datarel sleb128", 0x39, "\x80\x40\x10", 0x1000},
		{"datarel sdata2", 0x3a, pack(int16(-0x2000), int16(16)), 0x1000},
		{"datarel sdata8", 0x3c, pack(int64(-0x2000), int64(16)), 0x1000},
		{"pcrel backwards", 0x1b, pack(0x1000-here, int32(16)), 0x1000},
		{"pcrel forwards", 0x1b, pack(0x9000-here, int32(16)), 0x9000},
		{"textrel", 0x23, pack(uint32(0x800), uint32(16)), 0x1000},
		{"funcrel", 0x43, pack(uint32(0x1000), uint32(16)), 0x1000},
		{"aligned", 0x50, pack(make([]byte, -here&7), uint64(0x1000), uint64(16)), 0x1000},
		{"indirect", 0x83, pack(uint32(0x5000), uint32(16)), 0x1000},
		{"indirect into nothing", 0x83, pack(uint32(0x1000), uint32(16)), 0},
		{"unknown format", 0x05, pack(uint32(0x1000), uint32(16)), 0},
		{"unknown base", 0x63, pack(uint32(0x1000), uint32(16)), 0},
		{"omitted", 0xff, pack(uint64(0x1000), uint64(16)), 0},
		{"range that wraps", 0x0b, pack(int32(0x1000), int32(-16)), 0},
	} {
		checkCovers(t, c.name, tableOf(augmentedCIE("zR", pack(c.encoding)), c.fields+"\x00"), c.start)
	}
}

func TestCIEs(t *testing.T) {
	wide, narrow := pack(uint64(0x1000), uint64(16)), pack(uint32(0x1000), uint32(16))
	padded := func(size int) string { return plainCIE + strings.Repeat("\x00", size-len(plainCIE)) }
	for _, c := range []struct {
		name, cie, fde string
		start          uint64
	}{
		{"version 3", "\x03\x00\x01\x78\x90\x00" + atEntry, wide, 0x1000},
		{"version 4 with a segment", "\x04\x00\x04\x02" + factors + atEntry, "ss" + narrow, 0x1000},
		{"old GCC's eh", "\x01eh\x0012345678" + factors + atEntry, wide, 0x1000},
		{"personality and LSDA", augmentedCIE("zPLR", "\x9bpppp\x1b\x03"), narrow + "\x04\x17\x17\x17\x17", 0x1000},
		{"letters without data", augmentedCIE("zBGR", "\x03"), narrow + "\x00", 0x1000},
		{"unknown letter after z", augmentedCIE("zRX", "\x03xx"), narrow + "\x00", 0x1000},
		{"largest", padded(1024), wide, 0x1000},
		{"too large", padded(1025), wide, 0},
		{"unknown letter alone", "\x01X\x00" + factors + atEntry, wide, 0},
		{"version 2", "\x02\x00" + factors + atEntry, wide, 0},
		{"address size 3", "\x04\x00\x03\x00" + factors + atEntry, "\x00\x10\x00\x10\x00\x00", 0},
		{"return address in column 33", "\x01\x00\x01\x78\x21" + atEntry, wide, 0},
	} {
		checkCovers(t, c.name, tableOf(c.cie, c.fde), c.start)
	}
	if got := rowAt(tableOf("\x01\x00"+factors, wide), 0x1000); got != refused {
		t.Errorf("with no CFA: %s", got)
	}
}

func TestHeaderThatCannotBeSearched(t *testing.T) {
	frames := Section{ehFrame(plainCIE, pack(uint64(0x1000), uint64(16))), framesAddr}
	for name, header := range map[string]string{
		"no table":        pack("\x01\x1b\xff\xff", int32(0)),
		"other encoding":  pack("\x01\x1b\x03\x04", int32(0), uint32(1), uint64(0), uint64(0)),
		"count too large": pack("\x01\x1b\x03\x3b", int32(0), int32(-1), uint64(0)),
		"version 2":       pack("\x02\x1b\x03\x3b", int32(0), uint32(1), uint64(0)),
	} {
		checkCovers(t, name, NewEHFrame(frame.AMD64, EHFrame{Frames: frames, Header: Section{[]byte(header), 0x1800}}), 0x1000)
	}
}
