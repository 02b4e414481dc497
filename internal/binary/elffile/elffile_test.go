package elffile

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

const source = `
int rand(void);
int __work(void) { return rand(); }
int work(void) __attribute__((alias("__work")));
int weak_work(void) __attribute__((weak, alias("__work")));
asm(".text\n"
    ".type whole,@function\nwhole: nop\ninside: nop\n.size whole,2\n"
    "nop\n"
    "label: nop\nnop\n"
    ".type next,@function\nnext: nop\n.size next,1\n");
`

func build(t testing.TB, flags ...string) (*File, *elf.File) {
	t.Helper()
	path := testenv.Compile(t, "clang", source, testenv.Temp(t, "lib.so"), append(flags, "-g", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld")...)
	return open(t, path)
}

func open(t testing.TB, path string) (*File, *elf.File) {
	t.Helper()
	f, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	oracle, err := elf.NewFile(bytes.NewReader(f.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	return f, oracle
}

var targets = []string{"--target=x86_64-linux-gnu", "--target=i386-linux-gnu", "--target=aarch64-linux-gnu"}

func TestSectionsAgreeWithDebugELF(t *testing.T) {
	for _, target := range targets[:2] {
		plain, oracle := build(t, target)
		for _, compression := range []string{"none", "zlib", "zlib-gnu", "zstd"} {
			path := testenv.Temp(t, "packed")
			testenv.Run(t, "objcopy", "--compress-debug-sections="+compression, plain.Path, path)
			f, _ := open(t, path)
			for _, name := range []string{".text", ".debug_info", ".debug_abbrev", ".debug_line", ".debug_str"} {
				want, _ := oracle.Section(name).Data()
				s := f.Section(name)
				if start := s.Prefix(4); len(start) < 4 || !bytes.HasPrefix(want, start) || !bytes.Equal(s.Data(), want) || s.Err() != nil {
					t.Errorf("%s, %s: %s differs", target, compression, name)
				}
			}
		}
	}
}

func TestSymbols(t *testing.T) {
	for _, target := range targets {
		f, _ := build(t, target)
		nop := uint64(1)
		if f.Machine == elf.EM_AARCH64 {
			nop = 4
		}
		for _, c := range []struct {
			from  string
			after uint64
			want  string
			sized bool
		}{
			{"__work", 1, "work", true},
			{"whole", 1, "whole", true},
			{"whole", 2, "", false},
			{"label", nop, "label", false},
			{"label", 2 * nop, "next", true},
			{"next", 1, "", false},
		} {
			addr, _ := f.SymbolAddress(c.from)
			s, sized, ok := f.Symbols(".symtab").Find(addr + c.after)
			if ok != (c.want != "") || ok && (string(s.Name()) != c.want || sized != c.sized) {
				t.Errorf("%s: %s+%d is in %#x-%#x, want %q", target, c.from, c.after, s.Start, s.End, c.want)
			}
		}
	}
}

func TestAddressesImportsAndIDs(t *testing.T) {
	for _, target := range targets {
		f, oracle := build(t, target, "-Wl,--build-id=0x0102030405")
		text := oracle.Section(".text")
		if addr, ok := f.Address(text.Offset); !ok || addr != text.Addr || addr == text.Offset {
			t.Errorf("%s: offset %#x is at %#x, want %#x", target, text.Offset, addr, text.Addr)
		}
		if offset, _ := f.Offset(text.Addr); offset != text.Offset {
			t.Errorf("%s: .text is at offset %#x, want %#x", target, offset, text.Offset)
		}
		got := oracle.Section(".got.plt")
		if name := f.Imports()[got.Addr+got.Size-uint64(f.WordSize)].Name; string(name) != "rand" {
			t.Errorf("%s: the last slot is of %q", target, name)
		}
		if string(f.BuildID) != "\x01\x02\x03\x04\x05" {
			t.Errorf("%s: build id %x", target, f.BuildID)
		}
	}
}

func TestImportsAgreeWithReadelf(t *testing.T) {
	// The table's relative relocations come before the GOT's, and those of the variable after them.
	const source = `
int rand(void), a(void), b(void);
int a(void) { return rand(); }
__attribute__((weak)) int b(void) { return 1; }
int (*const table[])(void) = {a, b, a, b, a}, (*variable)(void) = b;
int call(void) { return b() + 1; }
`
	for _, linker := range []string{"bfd", "gold", "lld", "mold"} {
		for _, flags := range [][]string{{"-Wl,-z,combreloc"}, {"-Wl,-z,nocombreloc"}, {"-m32"}} {
			flags = append(flags, "-fuse-ld="+linker, "-shared", "-fPIC", "-nostdlib", "-fno-plt", "-Wl,-Bsymbolic", "-Wa,-mrelax-relocations=no")
			f, oracle := open(t, testenv.Compile(t, "gcc", source, testenv.Temp(t, "lib.so"), flags...))
			got, found := oracle.Section(".got"), 0
			b, _ := f.SymbolAddress("b")
			for line := range strings.Lines(testenv.Run(t, "readelf", "-rW", f.Path)) {
				var slot uint64
				if _, err := fmt.Sscanf(line, "%x", &slot); err != nil || slot-got.Addr >= got.Size || !strings.Contains(line, "_RELATIVE") {
					continue
				}
				if imported, ok := f.Imports()[slot]; !ok {
					t.Errorf("%v: slot %#x is missing", flags, slot)
				} else if imported.Address == b {
					found++
				}
			}
			if found != 1 {
				t.Errorf("%v: %d slots hold b, want 1", flags, found)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	f, _ := build(t, targets[0])
	big, err := os.ReadFile(testenv.Compile(t, "clang", source, testenv.Temp(t, "big.o"), "--target=aarch64_be-linux-gnu", "-c"))
	if err != nil {
		t.Fatal(err)
	}
	for want, data := range map[string][]byte{"not an ELF": []byte("#!/bin/sh\n"), "damaged": f.Bytes()[:100], "big-endian": big} {
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, target := range targets {
		seed, _ := build(f, target, "-gz", "-Wl,--build-id", "-Wl,-z,max-page-size=4096")
		f.Add(bytes.Clone(seed.Bytes()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		for _, s := range file.Sections {
			s.Data()
		}
		for _, table := range []string{".symtab", ".dynsym"} {
			index := file.Symbols(table)
			for s := range file.CodeSymbols(table) {
				if found, _, ok := index.Find(s.Start); ok && (s.Start < found.Start || s.Start >= found.End) {
					t.Errorf("%#x is not in %#x-%#x", s.Start, found.Start, found.End)
				}
				index.Thumb(s.Start)
				file.From(s.Start)
				s.HasName("main")
			}
		}
		file.Imports()
		file.DebugLink()
		file.Dynamic(elf.DT_FLAGS_1)
	})
}
