package object_test

import (
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

func TestFunctionsAndRoots(t *testing.T) {
	path := spin.Build(t, testenv.Temp(t, "program"))
	b := spin.Binary(t, path)
	for _, name := range []string{"main", "outer", "spin"} {
		s := spin.Symbol(t, path, name)
		for _, addr := range []uint64{s.Value, s.Value + s.Size - 1} {
			f, _ := b.Function(addr)
			if string(f.Name) != name || f.Start != s.Value || f.End != s.Value+s.Size {
				t.Errorf("%#x is in %s at %#x-%#x, want %+v", addr, f.Name, f.Start, f.End, s)
			}
			if isMain := name == "main"; b.IsRoot(addr) != isMain || b.IsMain(addr) != isMain {
				t.Errorf("%s: root %t, main %t", name, b.IsRoot(addr), b.IsMain(addr))
			}
		}
	}
	if want := spin.Symbol(t, path, "_start").Value; b.Entry != want {
		t.Errorf("the entry is %#x, want %#x", b.Entry, want)
	}
}

func TestLibraryHasNoRoots(t *testing.T) {
	path := spin.Build(t, testenv.Temp(t, "libspin.so"), "-shared", "-fPIC", "-Wl,-e,outer")
	b := spin.Binary(t, path)
	if b.Entry != 0 || b.IsRoot(spin.Symbol(t, path, "main").Value) {
		t.Errorf("a library has the entry %#x, or a root", b.Entry)
	}
	if got := b.Exports([]byte("outer")); len(got) != 1 || got[0].Start != spin.Symbol(t, path, "outer").Value {
		t.Errorf("outer is exported as %v", got)
	}
}

func TestStubsAgainstObjdump(t *testing.T) {
	for _, flag := range []string{"-Wl,-z,lazy", "-Wl,-z,now"} {
		path := spin.Build(t, testenv.Temp(t, "program"), flag)
		b := spin.Binary(t, path)
		checked := 0
		for _, in := range spin.Disassemble(t, path) {
			if in.Function != "clock@plt" || strings.Contains(in.Text, "nop") {
				continue
			}
			checked++
			if f, _ := b.Function(in.Addr); !f.Stub || string(f.Name) != "clock" {
				t.Errorf("%s: %#x is in %q, want the stub of clock", flag, in.Addr, f.Name)
			}
		}
		if checked == 0 {
			t.Errorf("%s: objdump shows no stub", flag)
		}
	}
}

func TestStrippedSymbols(t *testing.T) {
	testenv.Need(t, "objcopy", "xz")
	for _, c := range []struct{ script, table, name string }{
		{`objcopy -S "$1"`, ".dynsym", ""}, // the range alone, from .eh_frame
		{`objcopy --only-keep-debug "$1" "$1.mini"; objcopy -S --keep-symbol spin "$1.mini"; xz "$1.mini"
			objcopy -S --add-section .gnu_debugdata="$1.mini.xz" "$1"`, ".gnu_debugdata", "spin"},
	} {
		path := spin.Build(t, testenv.Temp(t, "program"), "-rdynamic")
		local, exported := spin.Symbol(t, path, "spin"), spin.Symbol(t, path, "outer")
		spin.Shell(t, c.script, path)
		b := spin.Binary(t, path)
		if f, _ := b.Function(local.Value + 1); string(f.Name) != c.name || f.Start != local.Value || f.End != local.Value+local.Size {
			t.Errorf("%s: spin is %q at %#x-%#x", c.table, f.Name, f.Start, f.End)
		}
		if f, _ := b.Function(exported.Value); string(f.Name) != "outer" || b.SymbolTable() != c.table {
			t.Errorf("%s: outer is %q, by %s", c.table, f.Name, b.SymbolTable())
		}
	}
}
