package profile_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// stubProgram has main call outer, outer call caller, and caller the generated CODE. That may call spin.
const stubProgram = `
	#include <string.h>
	#include <sys/mman.h>
	#define NI __attribute__((noipa))
	typedef void Stub(long, void (*)(long));
	static const char code[] = CODE;
	volatile long sink;
	NI void spin(long n) { volatile char frame[8]; while (n--) frame[0] = 0; }
	NI void caller(Stub *stub) { stub(200000000, spin); sink++; }
	NI void outer(Stub *stub) { caller(stub); sink++; }
	int main(void) {
		outer(memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code, sizeof code));
		sink++;
	}`

func TestCallerOfGeneratedCode(t *testing.T) {
	recordsHere(t)
	const loop = `\x48\xff\xcf\x75\xfb` // 1: dec %rdi; jnz 1b
	for _, stub := range []struct{ name, code, frames string }{
		{"frame record", `\x55\x48\x89\xe5` + loop + `\x5d\xc3`, "[jit]"},
		{"nothing pushed", loop + `\xc3`, "[jit]"},
		{"registers pushed", `\x53\x53\x53` + loop + `\x5b\x5b\x5b\xc3`, "[jit]"},
		{"calls on", `\x53\xff\xd6\x5b\xc3`, "[jit];spin"},
	} {
		for _, c := range []struct{ mode, flag string }{
			{"dwarf", "-fomit-frame-pointer"}, {"dwarf", "-fno-omit-frame-pointer"}, {"fp", "-fno-omit-frame-pointer"},
		} {
			t.Run(stub.name+"/"+c.mode+c.flag, func(t *testing.T) {
				t.Parallel()
				program := testenv.Compile(t, "gcc", stubProgram, testenv.Temp(t, "program"), "-O0", c.flag, `-DCODE="`+stub.code+`"`)
				got := convertAlone(t, testenv.Record(t, []string{"-F", "1000", "--call-graph", c.mode}, program), profile.Options{})
				got.wantMostly(t, "main;outer;caller;"+stub.frames)
			})
		}
	}
}
