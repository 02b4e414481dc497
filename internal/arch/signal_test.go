package arch_test

import (
	"fmt"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// The assembler makes each trampoline, and the compiler checks the row's offsets against libc's headers.
func TestSignalFramesAgreeWithLibc(t *testing.T) {
	const source = `
		#include <signal.h>
		#include <stddef.h>
		#include <ucontext.h>
		struct frame { siginfo_t info; ucontext_t context; };
		#define AT(field) offsetof(struct frame, context.uc_mcontext.field)
		_Static_assert(AT(%s) == %d && AT(%s) == %d, "the row is wrong");`
	for _, c := range []struct{ triple, trampoline, pc, sp string }{
		{"aarch64-linux-gnu", "mov x8, 139; svc 0", "pc", "sp"},
		{"arm-linux-gnueabihf", ".arm; mov r7, #173; svc 0", "arm_pc", "arm_sp"},
		{"riscv64-linux-gnu", "li a7, 139; ecall", "__gregs[REG_PC]", "__gregs[REG_SP]"},
	} {
		t.Run(c.triple, func(t *testing.T) {
			compiler, asm := c.triple+"-gcc", fmt.Sprintf("__asm__(%q);", c.trampoline)
			f, err := elffile.Open(testenv.Compile(t, compiler, asm, testenv.Temp(t, "lib.so"), "-shared", "-nostdlib"))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			code := f.CPU.Code(f.From, nil)
			var row dwarfunwind.Row
			if _, ok := code.Sigreturn(f.Section(".text").Addr, &row); !ok {
				t.Fatal("the trampoline was not recognised")
			}
			offset := func(reg uint8) int32 { return row.Reg(reg).Offset }
			abi := frame.ArchOfELF(f.Machine).ABI()
			check := fmt.Sprintf(source, c.pc, offset(abi.PC), c.sp, offset(abi.SP))
			testenv.Compile(t, compiler, check, testenv.Temp(t, "check.o"), "-c")
		})
	}
}
