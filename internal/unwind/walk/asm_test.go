package walk_test

import (
	"debug/elf"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// A target is an architecture's way to write the programs below. ENTER makes a frame of frameWords words.
type target struct {
	name, machine, compiler string
	macros                  *strings.Replacer
	wordSize, raSlot        int
	thumb                   uint64
	// regs is perf's mask for the registers that order lists.
	regs  uint64
	order []string
}

const frameWords = 4

func macros(header, enter, leave, call, callPointer, jump, loop string) *strings.Replacer {
	return strings.NewReplacer("HEADER", header, "ENTER", enter, "LEAVE", leave, "CALLPTR", callPointer, "CALL", call, "JUMP", jump, "LOOP", loop)
}

var targets = []target{
	{
		name: "x86-64", machine: "x86_64", compiler: "x86_64-linux-gnu-gcc", wordSize: 8, raSlot: 4, regs: 3 << 7, order: []string{"sp", "pc"},
		macros: macros("", "sub $32,%rsp", "add $24,%rsp; vzeroupper; pop %rbx; ret", "call", "call *%rax", "jmp", "jnz"),
	},
	{
		name: "arm64", machine: "aarch64", compiler: "aarch64-linux-gnu-gcc", wordSize: 8, raSlot: 1, regs: 7 << 30, order: []string{"lr", "sp", "pc"},
		macros: macros("", "stp x19,x30,[sp,-32]!", "ldp x19,x30,[sp],32; ret", "bl", "blr x1", "b", "b.ne"),
	},
	{
		name: "arm", machine: "armv7l", compiler: "arm-linux-gnueabihf-gcc", wordSize: 4, raSlot: 3, regs: 7 << 13, order: []string{"sp", "lr", "pc"},
		macros: macros(".arm", "push {r4-r6,lr}", "pop {r4-r6,pc}", "bl", "blx r1", "b", "bne"),
	},
	{
		name: "thumb", machine: "armv7l", compiler: "arm-linux-gnueabihf-gcc", wordSize: 4, raSlot: 3, regs: 7 << 13, order: []string{"sp", "lr", "pc"},
		macros: macros(".syntax unified; .thumb", "push {r4-r6,lr}", "pop {r4-r6,pc}", "bl", "blx r1", "b", "bne"), thumb: 1,
	},
}

// callers has the true return address, and two that calls which are over have left behind.
const callers = `HEADER
.globl _start
.type _start,%function
_start: CALL f
true_ra: JUMP _start
.size _start,.-_start
.type over,%function
over: ENTER; CALLPTR
stale_pointer: CALL tiny
stale_direct: LEAVE
.size over,.-over
.type tiny,%function
tiny: ENTER; LEAVE
.size tiny,.-tiny
`

const noInfo = "[incomplete: no unwind information]"

// Each program is sampled at "here", in a frame that is full of a stale return address.
func TestSymbolsThatAreNotEntries(t *testing.T) {
	for _, c := range []struct{ name, code, stale, want string }{
		{"inner label", "f: ENTER\nhere: nop; LOOP here\ndone: LEAVE", "stale_pointer", "_start;here"},
		{"global inner label", ".globl f, here\nf: ENTER\nhere: nop; LOOP here\ndone: LEAVE", "stale_pointer", "_start;here"},
		{"label in a function that never returns", ".type f,%function\nf: ENTER\nhere: nop; JUMP here", "stale_pointer", "_start;here"},
		{"label with no known entry", "f: ENTER\nhere: nop; JUMP here", "stale_pointer", noInfo + ";here"},
		{
			"cold part", "f: ENTER; JUMP f.cold\n.type f.cold,%function\nf.cold: nop\nhere: JUMP here\n.size f.cold,.-f.cold",
			"stale_pointer", noInfo + ";f",
		},
		{
			"part that is declared a function", "f: ENTER; JUMP part\n.type part,%function\npart: nop\nhere: JUMP here\n.size part,.-part",
			"stale_direct", noInfo + ";part",
		},
		{"tail call", "f: JUMP g\nother: ENTER; LEAVE\ng: ENTER\nhere: nop; LEAVE", "stale_direct", "_start;here"},
	} {
		for _, target := range targets {
			t.Run(c.name+"/"+target.name, func(t *testing.T) {
				p := target.assemble(t, c.code)
				stack := slices.Repeat([]uint64{p.symbols[c.stale] | target.thumb}, 4*frameWords)
				stack[target.raSlot] = p.symbols["true_ra"] | target.thumb
				p.sample(p.symbols["here"], stack[0], stack)
				p.check(t, profile.Options{}, c.want+" 1")
			})
		}
	}
}

// The table is right in the body, and stale once the frame has been popped.
func TestTablesOnly(t *testing.T) {
	target := targets[2]
	p := target.assemble(t, `.type f,%function
f: .fnstart; .save {r4-r6,lr}; push {r4-r6,lr}
body: pop {r4-r6,lr}
epilogue: bx lr
.fnend; .size f,.-f
.globl __aeabi_unwind_cpp_pr0; __aeabi_unwind_cpp_pr0 = 0`)
	ra, stale := p.symbols["true_ra"], p.symbols["stale_pointer"]
	p.sample(p.symbols["body"], stale, []uint64{0, 0, 0, ra})
	p.sample(p.symbols["epilogue"], ra, []uint64{0, 0, 0, stale})
	p.check(t, profile.Options{}, "_start;f 2")
	p.check(t, profile.Options{Unwind: profile.UnwindDWARF}, noInfo+";f 1", "_start;f 1")
}

func TestFrameThatReloadsSP(t *testing.T) {
	target := targets[0]
	target.regs, target.order = 7<<6, []string{"fp", "sp", "pc"}
	p := target.assemble(t, "f: push %rbp; mov %rsp,%rax; sub $8,%rsp; and $-16,%rsp; mov %rax,(%rsp); mov %rsp,%rbp\n"+
		"here: mov %rbp,%rsp; pop %rsp; pop %rbp; ret")
	p.sample(p.symbols["here"], 0, []uint64{stackBase + 16, p.symbols["stale_pointer"], 0, p.symbols["true_ra"]})
	p.check(t, profile.Options{}, "_start;here 1")
}

// GCC's prologue saves the CFA where its epilogue will load it from. Until then the slot holds something old.
func TestPrologueThatRealigns(t *testing.T) {
	target := targets[0]
	target.regs, target.order = 7<<6|1<<18, []string{"fp", "sp", "pc", "r10"}
	p := target.assemble(t, `.type f,%function
f: .cfi_startproc; lea 8(%rsp),%r10; .cfi_def_cfa %r10,0; and $-16,%rsp; push -8(%r10); push %rbp; mov %rsp,%rbp
.cfi_escape 0x10,6,2,0x76,0
here: push %r10; mov -8(%rbp),%r10; leave; lea -8(%r10),%rsp; ret
.cfi_endproc; .size f,.-f`)
	p.sample(p.symbols["here"], 0, []uint64{0, p.symbols["true_ra"], 0, p.symbols["true_ra"]})
	p.check(t, profile.Options{}, "_start;f 1")
}

// A copy can end anywhere past main. Only what another sample shows is added.
func TestCompleteStacksShareTheirRoot(t *testing.T) {
	function := func(name, body string) string {
		return ".type " + name + ",%function\n" + name + ": .cfi_startproc\n" + body + "\n.cfi_endproc; .size " + name + ",.-" + name + "\n"
	}
	code := function("f", "CALL main\nin_f: ret") + function("main", "CALL leaf\nin_main: CALL leaf\nlater: ret") + function("leaf", "ret")
	p := targets[0].assemble(t, code)
	at := p.symbols
	p.sample(at["leaf"], 0, []uint64{at["later"]})
	p.check(t, profile.Options{}, "main;leaf 1")

	p.sample(at["leaf"], 0, []uint64{at["in_main"], at["in_f"]})
	p.check(t, profile.Options{}, "f;main;leaf 2")

	p.sample(at["leaf"], 0, []uint64{at["in_main"], at["in_f"], at["true_ra"]})
	p.sample(at["main"], 0, nil)
	p.check(t, profile.Options{}, "_start;f;main 1", "_start;f;main;leaf 3")

	// With a second caller of main, nothing says which it was.
	p.sample(at["main"], 0, []uint64{at["true_ra"]})
	p.check(t, profile.Options{}, "_start;f;main;leaf 2", "_start;main 1", "main 1", "main;leaf 1")
}

func TestOtherArchitecture(t *testing.T) {
	r := fakeperf.New(fakeperf.Event{
		Name: "cycles", SampleType: fakeperf.Basic | fakeperf.Callchain | fakeperf.RegsUser | fakeperf.StackUser, UserRegs: 1,
	})
	r.Machine = "s390x"
	const ip = uint64(0xffffffff80001000)
	at, chain := fakeperf.At{PID: 1, Misc: fakeperf.Kernel}, fakeperf.Counted(fakeperf.InKernel, ip)
	r.Sample(at, ip, 1, chain, 2, 0x1000, 8, 0, 8) // a system call
	r.Sample(at, ip, 1, chain, 0, 0)               // a kernel thread, which has no user stack
	got := folded(t, r, profile.Options{})
	if len(got) != 2 || !strings.HasPrefix(got[0], "[incomplete: unsupported architecture];") || strings.Contains(got[1], "incomplete") {
		t.Errorf("want the system call incomplete and the kernel thread complete, got %q", got)
	}
}

// A program is a binary and a recording of it that is made by hand.
type program struct {
	target
	symbols   map[string]uint64
	recording *fakeperf.Recording
	path      string
}

const stackBase = 0x7000_0000

var inUser = fakeperf.At{PID: 1, Misc: fakeperf.User}

func (target target) assemble(t *testing.T, code string) *program {
	t.Helper()
	path := testenv.Temp(t, "program")
	if err := os.WriteFile(path+".s", []byte(target.macros.Replace(callers+code+"\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, target.compiler, "-nostdlib", "-static", path+".s", "-o", path)
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	event := fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.RegsUser | fakeperf.StackUser, UserRegs: target.regs}
	p := &program{target, map[string]uint64{}, fakeperf.New(event), path}
	p.recording.Machine = target.machine
	for _, s := range symbols {
		p.symbols[s.Name] = s.Value &^ target.thumb
	}
	for _, prog := range file.Progs {
		if prog.Type == elf.PT_LOAD && prog.Flags&elf.PF_X != 0 {
			const page = 0xfff
			p.recording.Mmap(inUser, prog.Vaddr&^page, (prog.Vaddr&page+prog.Memsz+page)&^page, prog.Off&^page, path)
		}
	}
	return p
}

func (p *program) sample(pc, lr uint64, stack []uint64) {
	values := map[string]uint64{"pc": pc, "lr": lr, "sp": stackBase, "fp": stackBase, "r10": stackBase + 32}
	fields := []any{p.wordSize / 4}
	for _, name := range p.order {
		fields = append(fields, values[name])
	}
	var data []byte
	for _, word := range stack {
		data = append(data, fakeperf.Pack(word)[:p.wordSize]...)
	}
	if fields = append(fields, len(data)); len(data) > 0 {
		fields = append(fields, data, len(data))
	}
	p.recording.Sample(inUser, pc, 1, fields...)
}

func (p *program) check(t *testing.T, opts profile.Options, want ...string) {
	t.Helper()
	if got := folded(t, p.recording, opts); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func folded(t *testing.T, r *fakeperf.Recording, opts profile.Options) []string {
	t.Helper()
	path := testenv.Temp(t, "perf.data")
	if err := os.WriteFile(path, r.File(), 0o644); err != nil {
		t.Fatal(err)
	}
	result, err := profile.Convert(t.Context(), opts, path)
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := result.WriteFolded(&text); err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(text.String()), "\n")))
}
