package dwarfinfo

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/elffile"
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
		d := New(f, Companions{})
		if found := names(t, d); !found["second"] || !found["inner"] {
			t.Errorf("%s: found only %v", test.want, found)
		}
		if err := d.Err(); err == nil || err.Error() != test.want {
			t.Errorf("got error %v, want %s", err, test.want)
		}
	}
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
		{"clang -O2 -g -gdwarf-5 -gsplit-dwarf -c first.c second.c; clang -o out first.o second.o; llvm-dwp -e out -o out.dwp", "out.dwp"},
	} {
		binary := build(f, s.script)
		companion := strings.TrimSuffix(binary, "out") + s.companion
		subjects = append(subjects, subject{readFile(f, binary), readFile(f, companion), functionAddresses(f, binary, 2000)})
	}
	for i := range 600 {
		f.Add(uint8(i), uint8(i/3), uint16(i*i/97), []byte{byte(i * 37), 0xff}[:1+i%2])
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
