package dwarfinfo

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// build runs commands, separated by semicolons, in a copy of testdata, and returns the path of "out".
func build(t testing.TB, script string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	for command := range strings.SplitSeq(script, ";") {
		run(t, dir, "", strings.Fields(command)...)
	}
	return filepath.Join(dir, "out")
}

func run(t testing.TB, dir, input string, args ...string) []byte {
	t.Helper()
	need(t, args[0])
	for _, arg := range args {
		if linker, ok := strings.CutPrefix(arg, "-fuse-ld="); ok {
			need(t, "ld."+linker)
		}
	}
	var stderr bytes.Buffer
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(input), &stderr
	cmd.Env = append(cmd.Environ(), "DEBUGINFOD_URLS=")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return out
}

func need(t testing.TB, tool string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil {
		testenv.Unavailable(t, "needs %s", tool)
	}
}

// open opens a binary's debug information, with the companions that lie beside it.
func open(t testing.TB, binary string) *Data {
	t.Helper()
	find := func(name string) *elffile.File {
		f, err := elffile.Open(under(filepath.Dir(binary), name))
		if err != nil {
			return nil
		}
		t.Cleanup(f.Close)
		return f
	}
	d := New(find(binary), Companions{
		Alt: func(path string, _ []byte) *elffile.File { return find(path) },
		DWO: func(_, name string) *elffile.File { return find(name) },
		DWP: func() *elffile.File { return find(binary + ".dwp") },
	})
	if d == nil {
		t.Fatalf("no debug information in %s", binary)
	}
	return d
}

// functionAddresses returns about limit addresses spread over a binary's functions, or all of them.
func functionAddresses(t testing.TB, binary string, limit uint64) []uint64 {
	t.Helper()
	f, err := elf.Open(binary)
	if err != nil {
		testenv.Unavailable(t, "needs a toolchain that makes ELF files: %v", err)
	}
	defer func() { _ = f.Close() }()
	symbols, err := f.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	var all []uint64
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Section == elf.SHN_UNDEF {
			continue
		}
		if f.Machine == elf.EM_ARM {
			s.Value &^= 1
		}
		for i := range s.Size {
			all = append(all, s.Value+i)
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	var addrs []uint64
	for i := uint64(0); i < uint64(len(all)); i += max(1, uint64(len(all))/limit) {
		addrs = append(addrs, all[i])
	}
	return addrs
}

// symbolize asks llvm-symbolizer. A frame's Name is unqualified, and its LinkageName is that name if it has none.
func symbolize(t testing.TB, binary string, addrs []uint64) [][]Frame {
	t.Helper()
	var input strings.Builder
	for _, addr := range addrs {
		fmt.Fprintf(&input, "%#x\n", addr)
	}
	frames := make([][]Frame, len(addrs))
	for _, kind := range []string{"short", "linkage"} {
		out := run(t, filepath.Dir(binary), input.String(),
			"llvm-symbolizer", "--output-style=JSON", "--no-demangle", "--functions="+kind, "--obj="+binary)
		decoder := json.NewDecoder(bytes.NewReader(out))
		for i := range frames {
			var answer struct {
				Symbol []struct {
					FunctionName, FileName string
					Line, StartLine        int
				}
			}
			if err := decoder.Decode(&answer); err != nil {
				t.Fatal(err)
			}
			for j, s := range answer.Symbol {
				if s.FileName != "" {
					s.FileName = path.Clean(s.FileName)
				}
				if kind == "short" {
					frames[i] = append(frames[i], Frame{Name: s.FunctionName, File: s.FileName, Line: s.Line, StartLine: s.StartLine})
				} else {
					frames[i][j].LinkageName = s.FunctionName
				}
			}
		}
	}
	return frames
}

// agrees reports whether our frames say the same as those of symbolize.
func agrees(got, want []Frame) bool {
	if len(got) == 0 {
		return len(want) == 1 && want[0].Name == "" && want[0].Line == 0
	}
	if len(got) != len(want) {
		return false
	}
	for i, g := range got {
		w := want[i]
		g.Numbered, g.Nth = "", 0                 // llvm-symbolizer has neither
		g.Name = strings.TrimSuffix(g.Name, "#2") // of a second local class
		if g.LinkageName == "" && strings.HasSuffix(g.Name, "::"+w.Name) {
			g.Name = w.Name
		}
		g.LinkageName = cmp.Or(g.LinkageName, g.Name)
		if i == len(got)-1 { // llvm-symbolizer takes this one from the symbol table
			g.LinkageName = w.LinkageName
		}
		if g != w {
			return false
		}
	}
	return true
}

// compressed returns a copy of a binary with its .debug_info compressed, and with the same companions.
func compressed(t testing.TB, binary string) string {
	t.Helper()
	if open(t, binary).main.info.source.Compressed() {
		return binary
	}
	run(t, "", "", "llvm-objcopy", "--compress-debug-sections=zlib", binary, binary+"z")
	if err := os.Symlink(binary+".dwp", binary+"z.dwp"); err != nil {
		t.Fatal(err)
	}
	return binary + "z"
}

// compare checks a binary against what llvm-symbolizer says of reference, and returns our frames.
func compare(t *testing.T, binary, reference string, limit uint64) [][]Frame {
	t.Helper()
	addrs := functionAddresses(t, binary, limit)
	d := open(t, binary)
	got, want := d.Lookup(addrs, true, 4), symbolize(t, reference, addrs)
	if err := d.Err(); err != nil {
		t.Error(err)
	}
	for _, path := range []string{binary, compressed(t, binary)} {
		streamed := open(t, path)
		if streamed.streamed = true; !reflect.DeepEqual(streamed.Lookup(addrs, true, 2), got) || streamed.Err() != nil {
			t.Errorf("streaming the units of %s gives other frames (error: %v)", path, streamed.Err())
		}
	}
	wrong := 0
	for i, addr := range addrs {
		if !agrees(got[i], want[i]) {
			if wrong++; wrong <= *shown {
				t.Errorf("%#x:\n got %v\nwant %v", addr, got[i], want[i])
			}
		}
	}
	if wrong > 0 {
		t.Errorf("%d of %d addresses differ", wrong, len(addrs))
	}
	return got
}
