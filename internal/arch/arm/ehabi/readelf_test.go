package ehabi

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

func TestLibrariesMatchReadelf(t *testing.T) {
	for _, name := range []string{"libc.so.6", "libstdc++.so.6"} {
		t.Run(name, func(t *testing.T) {
			path := "/usr/arm-linux-gnueabihf/lib/" + name
			if _, err := os.Stat(path); err != nil {
				testenv.Unavailable(t, "%v", err)
			}
			compareWithReadelf(t, path)
		})
	}
	// readelf decodes a GNU personality's entries only if a symbol names the
	// routine, and the shared libraries are stripped.
	t.Run("static", func(t *testing.T) {
		path := testenv.Compile(t, cross+"g++", "int main() {}", testenv.Temp(t, "static"),
			"-static", "-Wl,--whole-archive", "-lstdc++", "-Wl,--no-whole-archive")
		if skipped := compareWithReadelf(t, path); skipped > 0 {
			t.Errorf("readelf left %d entries undecoded", skipped)
		}
	})
}

// compareWithReadelf checks every entry, and returns how many of them readelf did not decode.
func compareWithReadelf(t *testing.T, path string) (skipped int) {
	_, table := open(t, path)
	entries := strings.Split(testenv.Run(t, cross+"readelf", "-u", path), "\n0x")[1:]
	if len(entries) != len(table.index.Data)/entrySize {
		t.Fatalf("readelf lists %d entries in %d bytes", len(entries), len(table.index.Data))
	}
	for _, text := range entries {
		start, _ := strconv.ParseUint(text[:strings.IndexAny(text, " :")], 16, 64)
		e, ok := table.Find(start)
		if ok == (strings.Contains(text, "[cantunwind]") || strings.Contains(text, "Refuse")) {
			t.Fatalf("Find = %v for %s", ok, text)
		}
		if !ok {
			continue
		}
		var row dwarfunwind.Row
		if err := e.Row(&row); err != nil || e.Start != start {
			t.Fatalf("entry at %#x, error %v, for %s", e.Start, err, text)
		}
		if !strings.Contains(text, "\n  0x") {
			skipped++
		} else if got, want := apply(&row), simulate(t, text); got != want {
			t.Fatalf("%s gives\n%x, want\n%x for %s", row.Format(abi), got, want, text)
		}
	}
	t.Logf("%d entries, of which readelf left %d undecoded", len(entries), skipped)
	return skipped
}

// Both sides run on made-up registers and memory in which all values differ.
type registers [16]uint32

func initial() (r registers) {
	for i := range r {
		r[i] = uint32(i+1) << 24
	}
	return r
}

func load(addr uint32) uint32 { return addr * 0x9e3779b1 }

func apply(row *dwarfunwind.Row) registers {
	before, after := initial(), initial()
	value := func(loc dwarfunwind.Loc) uint32 {
		base := before[loc.Reg]
		if loc.How == dwarfunwind.AtCFA {
			base = after[sp]
		}
		if loc.How == dwarfunwind.IsReg {
			return base + uint32(loc.Offset)
		}
		return load(base + uint32(loc.Offset))
	}
	after[sp] = value(row.CFA)
	for reg := range uint8(len(after)) {
		if loc := row.Reg(reg); loc.How != dwarfunwind.Same {
			after[reg] = value(loc)
		}
	}
	after[pc] = after[row.RA]
	return after
}

// simulate carries out readelf's description of an entry.
func simulate(t *testing.T, entry string) registers {
	r := initial()
	for line := range strings.Lines(entry) {
		if !strings.HasPrefix(line, "  0x") {
			continue
		}
		words := slices.DeleteFunc(strings.Fields(line), func(w string) bool { return strings.HasPrefix(w, "0x") })
		text := strings.Join(words, " ")
		var a, b uint32
		is := func(format string, args ...any) bool {
			_, err := fmt.Sscanf(text, format, args...)
			return err == nil
		}
		switch {
		case is("finish"):
		case is("vsp = vsp + %d", &a):
			r[sp] += a
		case is("vsp = vsp - %d", &a):
			r[sp] -= a
		case is("vsp = r%d", &a):
			r[sp] = r[a]
		case is("pop {D%d-D%d}", &a, &b):
			r[sp] += 8 * (b - a + 1)
		case is("pop {D%d}", &a):
			r[sp] += 8
		case is("pop {r"):
			vsp := r[sp]
			r[sp] += 4 * uint32(len(words)-1)
			for i, word := range words[1:] {
				reg, _ := strconv.Atoi(strings.Trim(word, "{r,}"))
				r[reg] = load(vsp + 4*uint32(i))
			}
		default:
			t.Fatalf("cannot simulate %q", line)
		}
	}
	if r[pc] == initial()[pc] {
		r[pc] = r[lr]
	}
	return r
}
