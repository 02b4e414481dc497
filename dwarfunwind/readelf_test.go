package dwarfunwind

import (
	"debug/elf"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

func TestLibrariesAgreeWithReadelf(t *testing.T) {
	for _, lib := range []struct{ compiler, name string }{
		{"gcc", "libc.so.6"},
		{"g++", "libstdc++.so.6"},
		{"aarch64-linux-gnu-gcc", "libc.so.6"},
		{"riscv64-linux-gnu-gcc", "libc.so.6"},
		{"i686-linux-gnu-gcc", "libc.so.6"},
	} {
		t.Run(lib.compiler+" "+lib.name, func(t *testing.T) {
			path := strings.TrimSpace(testenv.Run(t, lib.compiler, "-print-file-name="+lib.name))
			agreeWithReadelf(t, path, ".eh_frame", 5000)
		})
	}
}

func TestRustAgreesWithReadelf(t *testing.T) {
	program := testenv.Temp(t, "hello")
	writeFile(t, program+".rs", `fn main() { println!("{:?}", std::env::args()); }`)
	testenv.Run(t, "rustc", "-O", "-o", program, program+".rs")
	agreeWithReadelf(t, program, ".eh_frame", 1000)
}

func TestDebugFrameAgreesWithReadelf(t *testing.T) {
	const source = `
		int use(void *);
		int leaf(int x) { return 3 * x; }
		int saves(int a, int b) { if (!a) return use(0); return use(&a) + use(&b) * a + b; }
		int grows(int n) { char b[n]; return use(b) + n; }
		int aligns(int n) { char b[n]; _Alignas(64) char c[99999]; return use(b) + use(c); }`
	for _, build := range []string{
		"gcc", "gcc -m32", "gcc -gdwarf64 -fno-dwarf2-cfi-asm", "clang -gdwarf-2", "clang -gdwarf-3", "clang -gdwarf-5",
		"clang --target=aarch64-linux-gnu -fuse-ld=lld -mbranch-protection=standard",
		"clang --target=armv7-linux-gnueabihf -fuse-ld=lld -mthumb",
	} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build + " -g -O2 -fPIC -shared -nostdlib -fno-asynchronous-unwind-tables -fno-unwind-tables")
			agreeWithReadelf(t, testenv.Compile(t, words[0], source, testenv.Temp(t, "lib.so"), words[1:]...), ".debug_frame", 8)
		})
	}
	t.Run("go", func(t *testing.T) {
		program := testenv.Temp(t, "empty")
		writeFile(t, program+".go", "package main\nfunc main() {}\n")
		testenv.Run(t, "go", "build", "-o", program, program+".go")
		agreeWithReadelf(t, program, ".debug_frame", 1000)
	})
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// tablesOf returns a section's table, found in each way that there is.
func tablesOf(t *testing.T, path, name string) map[string]*Table {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	section := func(name string) Section {
		s := file.Section(name)
		if s == nil {
			t.Fatalf("%s has no %s", path, name)
		}
		data, err := s.Data()
		if err != nil {
			t.Fatal(err)
		}
		return Section{Data: data, Addr: s.Addr}
	}
	arch := frame.ArchOfELF(file.Machine)
	frames := section(name)
	if name == ".debug_frame" {
		return map[string]*Table{name: NewDebugFrame(arch, frames.Data)}
	}
	header := section(".eh_frame_hdr")
	memory := func(addr uint64) []byte { return frames.Data[addr-frames.Addr:] }
	return map[string]*Table{
		"with header":    NewEHFrame(arch, EHFrame{Frames: frames, Header: header}),
		"without header": NewEHFrame(arch, EHFrame{Frames: frames}),
		"header alone":   NewEHFrame(arch, EHFrame{Header: header, Memory: memory}),
	}
}

// A printedRow is a line of "readelf --debug-dump=frames-interp".
type printedRow struct {
	from  uint64
	cells map[string]string // by column
}

type printedEntry struct {
	start, end uint64
	rows       []printedRow
}

var (
	entryLine    = regexp.MustCompile(`^(\w+) \w+ \w+ (?:CIE|FDE cie=(\w+) pc=(\w+)\.\.(\w+))`)
	registerName = regexp.MustCompile(` \(\w+\)`) // after a register's number
)

func readelfFDEs(t *testing.T, path, section string) (fdes []*printedEntry) {
	hex := func(text string) uint64 {
		v, _ := strconv.ParseUint(text, 16, 64) // a CIE has no range
		return v
	}
	var (
		entry   *printedEntry
		columns []string
		wanted  bool
		cies    = map[uint64]*printedEntry{}
	)
	for line := range strings.Lines(testenv.Run(t, "readelf", "--debug-dump=frames-interp,no-follow-links", path)) {
		fields := strings.Fields(registerName.ReplaceAllString(line, ""))
		switch m := entryLine.FindStringSubmatch(line); {
		case strings.HasPrefix(line, "Contents of"):
			wanted = strings.Contains(line, section)
		case !wanted || len(fields) == 0 || strings.Contains(line, "ZERO terminator"):
		case m != nil && m[2] == "":
			entry = &printedEntry{}
			cies[hex(m[1])] = entry
		case m != nil:
			entry = &printedEntry{start: hex(m[3]), end: hex(m[4])}
			// readelf prints no row for an FDE that adds nothing to its CIE.
			for _, row := range cies[hex(m[2])].rows {
				entry.rows = []printedRow{{entry.start, row.cells}}
			}
			fdes = append(fdes, entry)
		case fields[0] == "LOC":
			columns, entry.rows = fields, nil
		case len(fields) == len(columns):
			row := printedRow{hex(fields[0]), map[string]string{}}
			for i := 1; i < len(fields); i++ {
				row.cells[columns[i]] = fields[i]
			}
			entry.rows = append(entry.rows, row)
		default:
			t.Fatalf("cannot read %q", line)
		}
	}
	return fdes
}

// printedName returns readelf's name for a register.
func printedName(abi *frame.ABI, reg uint8) string {
	if abi == frame.ARM.ABI() {
		return fmt.Sprintf("r%d", reg)
	}
	return abi.RegNames[reg]
}

// spellings returns what readelf may print for a rule. It prints "u" for a
// register that has no rule yet, and "exp" for expressions that we simplify.
func spellings(loc Loc) []string {
	return [...][]string{
		Same: {"", "u", "s"}, Undefined: {"u"},
		AtCFA: {fmt.Sprintf("c%+d", loc.Offset)}, IsCFA: {fmt.Sprintf("v%+d", loc.Offset)},
		AtReg: {"exp", "vexp"}, IsReg: {fmt.Sprintf("r%d", loc.Reg), "vexp"}, AtExpr: {"exp"}, IsExpr: {"vexp"},
	}[loc.How]
}

func (p printedRow) matches(row *Row, abi *frame.ABI) bool {
	cfa := "exp"
	if row.CFA.How == IsReg {
		cfa = fmt.Sprintf("%s%+d", printedName(abi, row.CFA.Reg), row.CFA.Offset)
	}
	for reg := range uint8(len(abi.RegNames)) {
		column := printedName(abi, reg)
		if reg == row.RA {
			column = "ra"
		}
		if !slices.Contains(spellings(row.Reg(reg)), p.cells[column]) {
			return false
		}
	}
	return cfa == p.cells["CFA"]
}

// agreeWithReadelf compares the first and the last address of every row.
func agreeWithReadelf(t *testing.T, path, section string, minRows int) {
	t.Helper()
	fdes := readelfFDEs(t, path, section)
	for how, table := range tablesOf(t, path, section) {
		rows, slow, wrong := 0, 0, 0
		for _, want := range fdes {
			if fde, ok := table.Find(want.end); ok && fde.Start != want.end {
				t.Fatalf("%s: %#x is past the end of the FDE at %#x", how, want.end, fde.Start)
			}
			for i, printed := range want.rows {
				end := want.end
				if i+1 < len(want.rows) {
					end = min(end, want.rows[i+1].from)
				}
				if printed.from >= end {
					continue
				}
				var row Row
				for _, addr := range []uint64{printed.from, end - 1} {
					fde, ok := table.Find(addr)
					if !ok || fde.Start != want.start || fde.End != want.end {
						t.Fatalf("%s: Find(%#x) = %#x..%#x, %v, want %#x..%#x", how, addr, fde.Start, fde.End, ok, want.start, want.end)
					}
					if err := fde.Row(addr, &row); err != nil || !printed.matches(&row, table.abi) {
						t.Errorf("%s: at %#x: %s (%v), readelf has %v", how, addr, row.Format(table.abi), err, printed.cells)
						if wrong++; wrong == 6 {
							t.FailNow()
						}
					}
				}
				rule := row.Rule(table.abi)
				if rows++; rule.NeedsRow() {
					slow++
				}
			}
		}
		t.Logf("%s: %d FDEs, %d rows, %d too rich for a Rule", how, len(fdes), rows, slow)
		if rows < minRows {
			t.Errorf("%s: only %d rows were compared", how, rows)
		}
	}
}
