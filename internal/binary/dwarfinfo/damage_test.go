package dwarfinfo

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// parseCopy returns a binary whose sections may be written to.
func parseCopy(t testing.TB, image []byte) *elffile.File {
	t.Helper()
	f, err := elffile.Parse(bytes.Clone(image))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	image, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func TestDamageCostsOnlyItsUnit(t *testing.T) {
	t.Parallel()
	binary := build(t, "gcc -gdwarf-5"+inC)
	image := readFile(t, binary)
	for _, test := range []struct {
		section string
		offset  int
		want    string
	}{
		{".debug_info", 3, "DWARF unit at 0x0: runs past the end of its section"},
		{".debug_info", 4, "DWARF unit at 0x0: unknown DWARF version 127"},
		{".debug_info", 12, "DWARF unit at 0x0: truncated or malformed at offset 0xd"},
		{".debug_line", 4, "DWARF unit at 0x0: line table: unknown version 127"},
	} {
		f := parseCopy(t, image)
		f.Path = binary
		f.Section(test.section).Data()[test.offset] = 127
		for _, streamed := range []bool{false, true} {
			d := New(f, Companions{})
			d.streamed = streamed
			if found := names(t, d); !found["second"] || !found["inner"] {
				t.Errorf("%s: found only %v", test.want, found)
			}
			if err := d.Err(); err == nil || err.Error() != test.want {
				t.Errorf("got error %v, want %s", err, test.want)
			}
		}
	}
}

// withCompressedInfo returns a 64-bit binary with its .debug_info, damaged or not, compressed at the end of the file.
func withCompressedInfo(t *testing.T, f *elffile.File) *elffile.File {
	le, info := binary.LittleEndian, f.Section(".debug_info")
	image := bytes.NewBuffer(bytes.Clone(f.Bytes()))
	start := image.Len()
	_ = binary.Write(image, le, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: info.Size}) // a Buffer never fails
	w, _ := zlib.NewWriterLevel(image, zlib.NoCompression)
	_, _ = w.Write(info.Data())
	_ = w.Close()
	const headersAt, headerSize, flagsAt, offsetAt, sizeAt = 0x28, 64, 8, 24, 32
	header := image.Bytes()[int(le.Uint64(f.Bytes()[headersAt:]))+headerSize*slices.Index(f.Sections, info):]
	le.PutUint64(header[flagsAt:], uint64(elf.SHF_COMPRESSED))
	le.PutUint64(header[offsetAt:], uint64(start))
	le.PutUint64(header[sizeAt:], uint64(image.Len()-start))
	return parseCopy(t, image.Bytes())
}

// FuzzLookup writes a patch into one debug section of a real binary or of its companion.
func FuzzLookup(f *testing.F) {
	type subject struct {
		binary, companion []byte
		addrs             []uint64
	}
	var subjects []subject
	for _, s := range []struct{ script, companion string }{
		{"gcc -gdwarf-4 -flto" + inC, "out"},
		{"gcc" + inC + dwz, "alt"},
		{"g++" + lambdas, "out"},
		{"clang++" + lambdas, "out"},
		{"clang -O2 -g -gdwarf-5 -gsplit-dwarf -c first.c second.c; clang -o out first.o second.o; llvm-dwp -e out -o out.dwp", "out.dwp"},
	} {
		binary := build(f, s.script)
		companion := strings.TrimSuffix(binary, "out") + s.companion
		subjects = append(subjects, subject{readFile(f, binary), readFile(f, companion), functionAddresses(f, binary, 2000)})
	}
	for i := range 600 {
		f.Add(uint8(i), uint8(i/len(subjects)), uint16(i*i/97), []byte{byte(i * 37), 0xff}[:1+i%2])
	}
	f.Fuzz(func(t *testing.T, which, section uint8, offset uint16, patch []byte) {
		s := subjects[int(which)%len(subjects)]
		binary, companion := parseCopy(t, s.binary), parseCopy(t, s.companion)
		var sections [][]byte
		for _, s := range append(binary.Sections, companion.Sections...) {
			if strings.HasPrefix(s.Name, ".debug_") && s.Size > 0 {
				sections = append(sections, s.Data())
			}
		}
		data := sections[int(section)%len(sections)]
		copy(data[int(offset)%len(data):], patch)
		if which >= 192 {
			binary = withCompressedInfo(t, binary)
		}
		d := New(binary, Companions{
			Alt: func(string, []byte) *elffile.File { return companion },
			DWP: func() *elffile.File { return companion },
		})
		d.streamed = which >= 128
		d.Warm()
		d.Lookup(s.addrs, true, 1)
		if err := d.Err(); err != nil && strings.Contains(err.Error(), "internal error") {
			t.Fatal(err)
		}
	})
}
