package arch_test

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// objdump names each entry of the PLT after its import.
func TestStubsAgreeWithObjdump(t *testing.T) {
	const source = "int one(void), two(void), three(void); int all(void) { return one() + two() + three(); }"
	label := regexp.MustCompile(`(?m)^([0-9a-f]+) <(\w+)@plt>:`)
	for _, triple := range []string{"x86_64-linux-gnu", "i686-linux-gnu", "aarch64-linux-gnu", "arm-linux-gnueabihf", "riscv64-linux-gnu"} {
		t.Run(triple, func(t *testing.T) {
			path := testenv.Compile(t, triple+"-gcc", source, testenv.Temp(t, "lib.so"), "-fPIC", "-shared", "-nostdlib")
			f, err := elffile.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			var got uint64
			if s := f.Section(".got.plt"); s != nil {
				got = s.Addr
			}
			code, plt, imports := f.CPU.Code(f.From, nil), f.Section(".plt"), f.Imports()
			names := map[uint64]string{}
			for _, stub := range code.Stubs(plt.Addr, plt.Addr+plt.Size, got) {
				for addr := stub.Start; addr < stub.End; addr++ {
					names[addr] = string(imports[stub.Slot].Name)
				}
			}
			labels := label.FindAllStringSubmatch(testenv.Run(t, triple+"-objdump", "-d", "-j", ".plt", path), -1)
			if len(labels) != 3 {
				t.Fatalf("objdump finds %q", labels)
			}
			for _, l := range labels {
				if addr, _ := strconv.ParseUint(l[1], 16, 64); names[addr] != l[2] {
					t.Errorf("the stub at %x is %q, want %q", addr, names[addr], l[2])
				}
			}
		})
	}
}
