package rules_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/arch/insn"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

// V8's way into C++ returns past as many arguments as it was given.
func TestEpilogueThatPopsArguments(t *testing.T) {
	const source = `asm(".globl f; .type f,@function; f: push %rbp; mov %rsp,%rbp; lea 8(%rbp,%rax,8),%r15; call *%rbx;"
		"leave; pop %rcx; lea 8(%r15),%rsp; push %rcx; ret; .size f,.-f");`
	b := spin.Binary(t, testenv.Compile(t, "x86_64-linux-gnu-gcc", source, testenv.Temp(t, "pops"), "-nostdlib", "-shared"))
	cpu, text := arch.Of(b.Arch), b.File.Section(".text")
	for call := range b.Code.Transfers(text.Addr, text.Addr+text.Size) {
		if call.Kind != insn.Call {
			continue
		}
		d := rules.FromCode(&place.Place{Binary: b, CPU: cpu, Kind: place.Return, Addr: call.Next - 1, PC: call.Next})
		if d == nil || d.Row.CFA.Reg != cpu.ABI.FP || d.Row.CFA.Offset != 16 {
			t.Errorf("got %+v, want cfa=rbp+16", d)
		}
		return
	}
	t.Fatal("no call")
}
