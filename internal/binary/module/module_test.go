package module_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/fit"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
)

// foreign returns a recording of another machine, which lies in dir.
func foreign(t *testing.T, search find.Search, dir string) *module.Recording {
	set := module.NewSet(t.Context(), search)
	t.Cleanup(set.Close)
	reader := spin.Reader(t)
	reader.Hostname += ".other"
	reader.Kernel = "0.0.0"
	return set.Recording(reader, find.Origin{Dir: dir})
}

func write(t *testing.T, path, text string) string {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestUserMappings(t *testing.T) {
	rec := foreign(t, find.Search{}, "")
	const start, offset = 0x7f00_0000_0000, 0x3000
	for path, want := range map[string]struct {
		name   string
		offset uint64
		end    frame.End
		lacks  module.Lack
	}{
		"/gone/libc.so.6 (deleted)": {"libc.so.6", offset, frame.NoBinary, module.LacksFile},
		"[vdso]":                    {"[vdso]", 0, frame.NoBinary, module.LacksVDSO},
		"[uprobes]":                 {"[uprobes]", 0, frame.NoUnwindInfo, module.LacksNothing},
	} {
		mapping := &perfdata.Mmap{Start: start, Length: 0x2000, Offset: offset, Path: []byte(path)}
		m, bias := rec.User(mapping)
		_, _, end := m.CodeAt(start + bias)
		if m.Name() != want.name || start+bias != want.offset || end != want.end || m.Lacks() != want.lacks {
			t.Errorf("%s: %s+%#x ends with %v and lacks %d, want %+v", path, m.Name(), start+bias, end, m.Lacks(), want)
		}
		if again, _ := rec.User(mapping); again != m {
			t.Errorf("%s: a second mapping has another module", path)
		}
	}
	for _, path := range []string{"", "//anon", "[heap]", "/memfd:jit (deleted)"} {
		if m, _ := rec.User(&perfdata.Mmap{Path: []byte(path)}); m != nil {
			t.Errorf("%q is not taken for anonymous memory", path)
		}
	}
}

func TestRefusedFileIsGone(t *testing.T) {
	program := spin.Build(t, testenv.Temp(t, "program"), "-no-pie")
	main := spin.Symbol(t, program, "main").Value
	offset := main - spin.Bias(t, program)
	m, _ := foreign(t, find.Search{}, "").User(spin.Mapping(t, program))
	if _, addr, _ := m.CodeAt(offset); addr != main || m.Layout().Place(offset).Address != main {
		t.Errorf("main is at %#x and shown at %+v, want %#x", addr, m.Layout().Place(offset), main)
	}
	if !bytes.Equal(m.BuildID(), spin.BuildID(t, program)) {
		t.Errorf("the build id is %x", m.BuildID())
	}
	outside := fit.Witness{Offset: 1 << 30}
	if m.Verify([]fit.Witness{outside, outside}) {
		t.Fatal("samples outside the code have passed")
	}
	if _, _, end := m.CodeAt(offset); end != frame.NoBinary || m.BuildID() != nil || m.Layout().Place(offset).Address != offset {
		t.Errorf("the refused file still counts: %v, id %x", end, m.BuildID())
	}
}

func TestKernelFromAnotherBoot(t *testing.T) {
	const text, driver = 0xffffffff_9a000000, 0xffffffff_c0440000
	rec := foreign(t, find.Search{Kallsyms: write(t, testenv.Temp(t, "kallsyms"), `ffffffff81000000 T _text
ffffffff81000100 T schedule
ffffffff81000200 T do_exit
ffffffff81001000 T _etext
ffffffffc0100000 t probe	[disk]
ffffffffc0100080 t submit	[disk]
ffffffffc0100100 t remove	[disk]
`)}, "")
	kernel, _ := rec.Kernel(&perfdata.Mmap{Start: text, Length: 0x1000, Offset: text, Path: []byte("[kernel.kallsyms]_text")})
	disk, _ := rec.Kernel(&perfdata.Mmap{Start: driver, Length: 0x1000, Path: []byte("/lib/modules/disk.ko.xz")})
	bpf := rec.KernelCode(&perfdata.Ksymbol{Name: "bpf_prog_filter", Start: driver + 0x8000, Length: 0x100})
	for _, c := range []struct {
		m            *module.Module
		addr, placed uint64
		name         string
	}{
		{kernel, text + 0x1ff, 0x1ff, "schedule"},
		{kernel, text + 0x200, 0x200, "do_exit"},
		{disk, driver + 0x90, 0x90, "submit"},
		{bpf, driver + 0x8010, 0x10, "bpf_prog_filter"},
	} {
		name, _, _ := c.m.NameList()(c.addr)
		if placed := c.m.Layout().Place(c.addr).Address; name != c.name || placed != c.placed {
			t.Errorf("%#x is %s at %#x, want %s at %#x", c.addr, name, placed, c.name, c.placed)
		}
	}
	// The distance to a stray address would give the kernel's away.
	if a, b := kernel.Layout().Place(driver), kernel.Layout().Place(driver+8); !a.Region.Stray || a.Address != b.Address {
		t.Errorf("stray addresses are shown at %+v and %+v", a, b)
	}
}

func TestJITMapBesideItsRecording(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, fmt.Sprintf("perf-%d.map", spin.NoPID)), "1000 20 compiled\n")
	rec := foreign(t, find.Search{}, dir)
	if !rec.MayHaveMap(spin.NoPID) || rec.MayHaveMap(spin.NoPID+1) {
		t.Error("only a process without a map is nameless")
	}
	m := rec.JIT(&find.Process{PID: spin.NoPID, Recorder: find.NoUser}, nil, nil)
	for addr, want := range map[uint64]string{0xfff: "", 0x1000: "compiled", 0x101f: "compiled", 0x1020: ""} {
		if name, _, _ := m.NameList()(addr); name != want {
			t.Errorf("%#x is %q, want %q", addr, name, want)
		}
	}
	if names := m.JITNames(); !names.Found || names.Dump || names.Reused {
		t.Errorf("naming found %+v", names)
	}
}
