package module_test

import (
	"os"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
)

// "perf inject -B" leaves the kernel's mapping without the name and the address of its landmark.
func TestKernelWithoutALandmark(t *testing.T) {
	const start = 0xffffffff_a0000000
	path := testenv.Temp(t, "kallsyms")
	symbols := "ffffffff81000000 T _text\nffffffff81000100 T schedule\nffffffff81002000 T _etext\n"
	if err := os.WriteFile(path, []byte(symbols), 0o644); err != nil {
		t.Fatal(err)
	}
	m, _ := foreign(t, find.Search{Kallsyms: path}, "").Kernel(&perfdata.Mmap{Path: []byte(perfdata.KernelName), Start: start, Length: 0x2000})
	names := m.NameList()
	if names == nil {
		t.Fatal(m.Notes())
	}
	if name, _, _ := names(start + 0x110); name != "schedule" {
		t.Errorf("the name is %q, want schedule", name)
	}
}
