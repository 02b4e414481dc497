// Package spin builds a small program for tests of finding and naming code, and says what a recording would of it.
// What it knows of a file comes from debug/elf and binutils.
package spin

import (
	"bytes"
	"debug/elf"
	"os"
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Source spends its time in main;outer;inlined;spin. Its twin, built with
// -Dspin=twin, has the very same layout, so only a file's identity tells them apart.
const Source = `
#include <time.h>
volatile long sink;
__attribute__((noinline)) static void spin(void) { for (int i = 0; i < 100000; i++) sink++; }
static inline __attribute__((always_inline)) void inlined(void) { spin(); sink++; }
__attribute__((noinline)) void outer(void) { inlined(); sink++; }
int main(void) { while (clock() < CLOCKS_PER_SEC / 10) outer(); }
`

// Build compiles Source to a path, and returns that.
func Build(t testing.TB, path string, flags ...string) string {
	t.Helper()
	return testenv.Compile(t, "gcc", Source, path, append([]string{"-O2", "-g", "-Wl,--build-id"}, flags...)...)
}

// Split builds a stripped program and its debug file, in folders of their own.
func Split(t testing.TB, flags ...string) (program, debug string) {
	t.Helper()
	program = Build(t, testenv.Temp(t, "program"), flags...)
	debug = testenv.Temp(t, "program.debug")
	testenv.Run(t, "objcopy", "--only-keep-debug", program, debug)
	testenv.Run(t, "objcopy", "--strip-all", "--add-gnu-debuglink="+debug, program)
	return program, debug
}

// Shell runs a script, which has args from $1, and returns its output.
func Shell(t testing.TB, script string, args ...string) string {
	t.Helper()
	return testenv.Run(t, "sh", append([]string{"-ec", script, "sh"}, args...)...)
}

// Reader returns a recording without records, made on this machine.
func Reader(t testing.TB) *perfdata.Reader {
	t.Helper()
	const useClockID = 1 << 25
	file := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic, Flags: useClockID}).File()
	reader, err := perfdata.NewReader(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reader.Close)
	reader.Hostname, _ = os.Hostname()
	reader.BuildIDs = map[string][][]byte{}
	return reader
}

// NoPID is an id that no process has.
const NoPID = 1 << 30

// Mapping returns the record of a loader's mapping of a file's code, with neither an inode nor a build id.
func Mapping(t testing.TB, path string) *perfdata.Mmap {
	t.Helper()
	const page = 4096
	p := code(t, path)
	offset := p.Off &^ (page - 1)
	length := (p.Off+p.Filesz+page-1)&^(page-1) - offset
	return &perfdata.Mmap{PID: NoPID, Start: 0x5555_0000_0000, Length: length, Offset: offset, Executable: true, Path: []byte(path)}
}

// Bias returns what to subtract from the address of a file's code, to get its offset.
func Bias(t testing.TB, path string) uint64 {
	t.Helper()
	p := code(t, path)
	return p.Vaddr - p.Off
}

// BuildID returns a file's build id.
func BuildID(t testing.TB, path string) []byte {
	t.Helper()
	const header = 16
	note, err := open(t, path).Section(".note.gnu.build-id").Data()
	if err != nil {
		t.Fatal(err)
	}
	return note[header:]
}

// Symbol returns a symbol in a file's .symtab.
func Symbol(t testing.TB, path, name string) elf.Symbol {
	t.Helper()
	symbols, _ := open(t, path).Symbols()
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	if i < 0 {
		t.Fatalf("%s has no symbol %s", path, name)
	}
	return symbols[i]
}

func open(t testing.TB, path string) *elf.File {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func code(t testing.TB, path string) *elf.Prog {
	t.Helper()
	progs := open(t, path).Progs
	return progs[slices.IndexFunc(progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 })]
}
