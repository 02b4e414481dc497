package gotab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// build compiles testdata/dump with the given settings of the environment.
func build(t testing.TB, env string, flags ...string) *elffile.File {
	t.Helper()
	out := testenv.Temp(t, "dump")
	testenv.Run(t, "env", slices.Concat(strings.Fields(env), []string{"go", "build", "-buildvcs=false", "-o", out}, flags, []string{"./testdata/dump"})...)
	return open(t, out)
}

func open(t testing.TB, path string) *elffile.File {
	t.Helper()
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

// spread returns about n addresses from all over a file's code.
func spread(f *elffile.File, n uint64) (addrs []uint64) {
	code := f.Section(".text")
	for at := uint64(0); at < code.Size; at += code.Size/n&^3 + 4 {
		addrs = append(addrs, code.Addr+at)
	}
	return addrs
}

func describe(frames []dwarfinfo.Frame) string {
	var parts []string
	for _, f := range frames {
		parts = append(parts, fmt.Sprintf("%s %s:%d from %d", f.Name, f.File, f.Line, f.StartLine))
	}
	return strings.Join(parts, "\t")
}

func TestFramesMatchRuntime(t *testing.T) {
	const pure, cgo = "CGO_ENABLED=0", "CGO_ENABLED=1"
	for _, c := range []struct{ name, env, mode, ldflags, tool string }{
		{"plain", pure, "exe", "", "go"},
		{"stripped", pure, "exe", "-s -w", "go"},
		{"pie", pure, "pie", "-s -w", "go"},
		{"external", cgo, "exe", "-s -w -linkmode=external", "gcc"},
		{"lld pie", cgo, "pie", "-s -w -linkmode=external -extldflags=-fuse-ld=lld", "ld.lld"},
		{"c-shared", cgo, "c-shared", "-s -w", "gcc"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, c.tool)
			f := build(t, c.env, "-buildmode="+c.mode, "-ldflags="+c.ldflags)
			command := []string{f.Path}
			if c.mode == "c-shared" {
				command = []string{"LD_PRELOAD=" + f.Path, "sleep", "60"}
			}
			compareWithDump(t, f, testenv.Run(t, "env", command...))
		})
	}
}

func compareWithDump(t *testing.T, f *elffile.File, dump string) {
	var addrs []uint64
	var wants []string
	table := New(f)
	first := text(table.module().names, 0)
	for line := range strings.Lines(dump) {
		// The runtime takes offset 0 for no name, and so loses the first.
		line = strings.ReplaceAll(line, "\t ", "\t"+first+" ")
		number, want, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		offset, _ := strconv.ParseUint(number, 10, 64)
		addr, _ := f.Address(offset)
		addrs, wants = append(addrs, addr), append(wants, want)
	}
	outer := table.Lookup(addrs, false)
	var inlined, unwrapped, generic int
	for i, frames := range table.Lookup(addrs, true) {
		fn, _ := table.Find(addrs[i])
		if len(outer[i]) != 1 || outer[i][0].Name != fn.Name {
			t.Fatalf("%#x in %s without inlines: %v", addrs[i], fn.Name, outer[i])
		}
		want := wants[i]
		if want == "" && fn.Wrapper { // nothing but wrappers
			want = describe(outer[i])
		}
		if got := describe(frames); got != want {
			t.Fatalf("%#x:\n got %s\nwant %s", addrs[i], got, want)
		}
		if i%16 == 0 && !slices.Equal(table.Lookup(addrs[i:i+1], true)[0], frames) {
			t.Fatalf("%#x: Frames differs from Lookup", addrs[i])
		}
		if frames[len(frames)-1] != outer[i][0] {
			if unwrapped++; !fn.Wrapper {
				t.Fatalf("%#x: outermost of %v is not %v", addrs[i], frames, outer[i])
			}
		}
		inlined += len(frames) - 1
		generic += strings.Count(fn.Name, "[go.shape.")
	}
	if inlined < 1000 || unwrapped == 0 || generic == 0 {
		t.Errorf("too little was compared: %d inlined, %d in wrappers, %d generic", inlined, unwrapped, generic)
	}
}

// The linker's DWARF and symbols judge the builds that may not run here.
func TestArchitectures(t *testing.T) {
	for goarch, arch := range map[string]frame.Arch{"amd64": frame.AMD64, "386": frame.I386, "arm64": frame.ARM64, "arm": frame.ARM} {
		t.Run(goarch, func(t *testing.T) {
			t.Parallel()
			f := build(t, "CGO_ENABLED=0 GOARCH="+goarch)
			t.Run("functions", func(t *testing.T) { checkFunctions(t, f) })
			t.Run("frame sizes", func(t *testing.T) { checkSPDelta(t, f, arch) })
			t.Run("lines", func(t *testing.T) { checkLines(t, f) })
		})
	}
}

func checkFunctions(t *testing.T, f *elffile.File) {
	type flags struct{ top, spWrite, wrapper bool }
	wants := map[string]flags{
		"main.mapping":        {},
		"runtime.goexit":      {top: true},
		"runtime.mcall":       {spWrite: true},
		"runtime.memmove":     {},
		"runtime.deferreturn": {wrapper: true},
	}
	file, err := elf.NewFile(bytes.NewReader(f.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	symbols, _ := file.Symbols()
	table := New(f)
	for _, s := range symbols {
		fn, ok := table.Find(s.Value)
		if ok && s.Name == "runtime.buildVersion" {
			t.Errorf("data is in %s", fn.Name)
		}
		name := strings.TrimSuffix(s.Name, ".abi0")
		want, listed := wants[name]
		if !listed || fn.Wrapper && !want.wrapper { // an ABI adapter of the same name
			continue
		}
		delete(wants, name)
		if got := (flags{fn.TopFrame, fn.SPWrite, fn.Wrapper}); fn.Name != name || fn.Start != s.Value || got != want {
			t.Errorf("%s at %#x is %s at %#x with %+v, want %+v", name, s.Value, fn.Name, fn.Start, got, want)
		}
		if last, _ := table.Find(fn.End - 1); last.Start != fn.Start || fn.End < s.Value+s.Size {
			t.Errorf("%s of %d bytes ends at %#x", name, s.Size, fn.End)
		}
		if next, _ := table.Find(fn.End); next.Start != fn.End {
			t.Errorf("%s is followed by %s at %#x", name, next.Name, next.Start)
		}
	}
	if len(wants) > 0 {
		t.Errorf("not found: %v", wants)
	}
}

func checkSPDelta(t *testing.T, f *elffile.File, arch frame.Arch) {
	table, cfi := New(f), dwarfunwind.NewDebugFrame(arch, f.Section(".debug_frame").Data())
	returnAddress := 0
	if arch.ABI().LR == frame.NoReg {
		returnAddress = f.WordSize
	}
	compared := 0
	for _, addr := range spread(f, 20000) {
		fde, ok := cfi.Find(addr)
		if !ok {
			continue
		}
		var row dwarfunwind.Row
		if err := fde.Row(addr, &row); err != nil {
			t.Fatal(err)
		}
		fn, _ := table.Find(addr)
		if delta, ok := fn.SPDelta(addr); !ok || delta+returnAddress != int(row.CFA.Offset) {
			t.Fatalf("%#x in %s: SPDelta = %d, %v, but %s", addr, fn.Name, delta, ok, row.Format(arch.ABI()))
		}
		compared++
	}
	if compared < 10000 {
		t.Errorf("only %d addresses were compared", compared)
	}
}

// checkLines compares positions, as DWARF spells some names differently.
func checkLines(t *testing.T, f *elffile.File) {
	addrs := spread(f, 3000)
	args := []string{"--obj=" + f.Path, "--functions=none", "--basenames"}
	for _, addr := range addrs {
		args = append(args, fmt.Sprintf("%#x", addr))
	}
	answers := strings.Split(testenv.Run(t, "llvm-symbolizer", args...), "\n\n")
	inlined := 0
	for i, frames := range New(f).Lookup(addrs, true) {
		// DWARF also has the wrappers, so ours must be a subsequence.
		rest := strings.Fields(answers[i])
		for _, frame := range frames {
			if frame.Line == 0 || answers[i] == "??:0:0" { // padding
				continue
			}
			at := slices.Index(rest, fmt.Sprintf("%s:%d:0", path.Base(frame.File), frame.Line))
			if at < 0 {
				t.Fatalf("%#x:\n got %s\nwant %q", addrs[i], describe(frames), answers[i])
			}
			rest = rest[at+1:]
		}
		inlined += max(len(frames)-1, 0)
	}
	if inlined < 300 {
		t.Errorf("only %d inlined calls were compared", inlined)
	}
}

func TestNotGo(t *testing.T) {
	f := open(t, testenv.Compile(t, "gcc", "int main(void) { return 0; }", testenv.Temp(t, "c")))
	table := New(f)
	if _, ok := table.Find(f.Entry); table != nil || ok || table.Lookup([]uint64{f.Entry}, true)[0] != nil {
		t.Error("a C program has a Go table")
	}
}

// self returns a copy of the test's own binary that may be changed.
func self(t testing.TB) *elffile.File {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	data, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	f, err := elffile.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestChangedModuleData(t *testing.T) {
	f := self(t)
	addrs := spread(f, 1000)
	want := New(f).Lookup(addrs, true)
	words := f.Section(".go.module").Data()

	at := funcDataWord120 * f.WordSize
	copy(words[at+f.WordSize:], words[at:])
	clear(words[at:][:f.WordSize])
	if got := New(f).Lookup(addrs, true); !slices.EqualFunc(got, want, slices.Equal) {
		t.Error("a new field before gofunc changed the frames")
	}

	words[maxPCWord*f.WordSize]++
	if fn, ok := New(f).Find(addrs[len(addrs)/2]); ok {
		t.Errorf("found %s although the code is not as long as the table says", fn.Name)
	}
}

// FuzzTable overwrites a part of a real binary's tables, and looks up the
// function whose record is nearest as well as others.
func FuzzTable(f *testing.F) {
	file := self(f)
	sound := New(file).module()
	for part := range uint8(9) {
		f.Add(part, uint16(700), uint16(0), bytes.Repeat([]byte{0xff}, 16))
		f.Add(part, uint16(700), uint16(8), bytes.Repeat([]byte{0, 0, 0, 0, 0x7f, 1}, 8))
	}
	f.Fuzz(func(t *testing.T, part uint8, function, offset uint16, patch []byte) {
		i := int(function) % sound.count
		r, _ := sound.record(i)
		pair := sound.funcs[i*funcPairSize:]
		from := func(data []byte, at uint32) []byte { return data[min(uint64(at), uint64(len(data))):] }
		parts := [][]byte{
			file.Section(".gopclntab").Data(), file.Section(".go.module").Data(),
			pair, sound.funcs[binary.LittleEndian.Uint32(pair[4:]):], from(sound.funcData, r.inlineTree),
			from(sound.pcTables, r.spTable), from(sound.pcTables, r.fileTable),
			from(sound.pcTables, r.lineTable), from(sound.pcTables, r.inlineTable),
		}
		addrs := spread(file, 20)
		for at := sound.entry(i); at < sound.entry(i+1); at += 7 {
			addrs = append(addrs, sound.text+at)
		}
		target := from(parts[int(part)%len(parts)], uint32(offset))
		defer copy(target, bytes.Clone(target[:min(len(patch), len(target))]))
		copy(target, patch)

		table := New(file)
		for i, frames := range table.Lookup(addrs, true) {
			if len(frames) > maxInlineDepth+1 {
				t.Errorf("%#x has %d frames", addrs[i], len(frames))
			}
			if fn, ok := table.Find(addrs[i]); ok {
				if delta, ok := fn.SPDelta(addrs[i]); addrs[i] < fn.Start || ok && delta < 0 {
					t.Errorf("%#x is in a function at %#x with a frame of %d", addrs[i], fn.Start, delta)
				}
			}
		}
	})
}

func BenchmarkOpen(b *testing.B) {
	f := self(b)
	for b.Loop() {
		New(f).Find(f.Entry)
	}
}

func BenchmarkLookup(b *testing.B) {
	f := self(b)
	table, addrs := New(f), spread(f, 20000)
	for b.Loop() {
		table.Lookup(addrs, true)
	}
	b.ReportMetric(float64(len(addrs)), "addresses")
}
