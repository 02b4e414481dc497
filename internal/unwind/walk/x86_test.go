package walk_test

import (
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/profile"
)

func sized(name, body string) string {
	return ".type " + name + ",%function\n" + name + ": " + body + "\n.size " + name + ",.-" + name + "\n"
}

// Each f is sampled in a call that returns to "back", with the true return address at slot and stale ones all around.
func TestX86CallersWithoutTables(t *testing.T) {
	i386 := target{machine: "i686", compiler: "i686-linux-gnu-gcc", wordSize: 4, regs: 3 << 7, order: []string{"sp", "pc"}}
	i386.macros = macros("", "sub $12,%esp", "add $12,%esp; ret", "call", "call *%eax", "jmp", "jnz")
	spins, returns := sized("leaf", "jmp leaf"), sized("leaf", "ret")
	for _, c := range []struct {
		name   string
		target target
		code   string
		slot   int
	}{
		{"call that never returns", targets[0], sized("f", "sub $24,%rsp; call leaf\nback: pop %rbx; ret") + spins, 4},
		{"call with a prefix", targets[0], sized("f", "sub $24,%rsp; call *8(%r15)\nback: hlt") + returns, 4},
		{"adcx and padding prefixes", targets[0], "f: sub $24,%rsp; call leaf\nback: adcx %rax,%rbx; .byte 0x67,0x67; mulx %rax,%rbx,%rcx\n" +
			"add $24,%rsp; ret\n" + returns, 4},
		{"case with pushed arguments", targets[0], sized("f", "sub $24,%rsp; jmp *%rax; push %rax; push %rax; call leaf\n"+
			"back: add $16,%rsp; jmp 1f\n1: jmp *%rax") + returns, 6},
		{"moved return address", targets[0], sized("f", "pop %rax; push %rbx; push %rbx; push %rax; sub $8,%rsp; call leaf\n"+
			"back: hlt") + returns, 2},
		{"callee pops", i386, sized("f", "sub $24,%esp; push %eax; call leaf\nback: add $24,%esp; ret") + sized("leaf", "ret $4"), 8},
		{"unseen callee pops", i386, sized("f", "sub $24,%esp; push %eax; call *%eax\nback: add $24,%esp; ret") + sized("leaf", "ret $4"), 8},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := c.target.assemble(t, c.code)
			stack := slices.Repeat([]uint64{p.symbols["stale_pointer"]}, 16)
			stack[0] = p.symbols["back"]
			stack[c.slot] = p.symbols["true_ra"]
			p.sample(p.symbols["leaf"], 0, stack)
			p.check(t, profile.Options{}, "_start;f;leaf 1")
		})
	}
}

// NASM keeps every label as a symbol. The chain skips f, whose call names only the first.
func TestChainIsRepairedAtALabel(t *testing.T) {
	p := targets[0].assemble(t, sized("f", "push %rbp; mov %rsp,%rbp; call simd; leave; ret")+
		"simd: nop\nsimd.rows: nop\nsimd.columns: jnz simd.columns; jnz simd.rows; ret")
	p.recording = fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.Callchain})
	p.recording.Machine = p.machine
	p.recording.Mmap(inUser, 0x401000, 0x1000, 0x1000, p.path)
	pc := p.symbols["simd.columns"]
	p.recording.Sample(inUser, pc, 1, fakeperf.Counted(fakeperf.InUser, pc, p.symbols["true_ra"]))
	p.check(t, profile.Options{}, "_start;f;simd.columns 1")
}
