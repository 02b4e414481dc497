package advice_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// deep calls spin under DEPTH frames of SIZE bytes, of which TOUCHED are written.
const deep = `
NOINLINE void down(int n) {
	volatile char pad[SIZE];
	for (int i = 0; i < TOUCHED; i++) pad[i] = 1;
	n ? down(n - 1) : spin();
	sink++;
}
int main(void) { down(DEPTH); return 0; }`

func TestDeepStacks(t *testing.T) {
	needsX86(t)
	program := build(t, deep, framed, "-DDEPTH=200", "-DSIZE=64", "-DTOUCHED=64")
	follow(t, "raise the sysctl", run(t, "-g", program), run(t, dwarf+",65528", program))
	cut := run(t, dwarf, program)
	if len(cut.Problems) == 0 {
		t.Fatal("the copy was large enough")
	}
	asked := regexp.MustCompile(`--call-graph dwarf,\d+`).FindString(cut.Problems[0].Remedy)
	follow(t, "record with --call-graph dwarf,%d", cut, run(t, asked, program))

	// Where a complete stack shows the base, the size is what the others need: 100 frames of 208 to 240 bytes, and the environment.
	program = build(t, strings.Replace(deep, "down(DEPTH);", "spin(); down(DEPTH);", 1), framed, "-DDEPTH=100", "-DSIZE=192", "-DTOUCHED=192")
	cut = run(t, dwarf, program)
	var size int
	if _, err := fmt.Sscanf(cut.Problems[0].Remedy, "record with --call-graph dwarf,%d", &size); err != nil || size < 20800 || size > 36<<10 {
		t.Errorf("the remedy is %q", cut.Problems[0].Remedy)
	}
	follow(t, "record with --call-graph dwarf,%d", cut, run(t, fmt.Sprintf("%s,%d", dwarf, size), program))

	program = build(t, deep, framed, "-DDEPTH=20", "-DSIZE=4000", "-DTOUCHED=4000")
	follow(t, "no copy can be larger", run(t, dwarf+",65528", program), run(t, "-g", program))

	program = build(t, deep, framed, "-DDEPTH=0", "-DSIZE=100000", "-DTOUCHED=1")
	follow(t, "a larger copy will not help", run(t, dwarf, program), run(t, "-g", program))
}

func TestStitching(t *testing.T) {
	needsX86(t)
	recording := record(t, dwarf+",1024", build(t, `
		#define LEVEL(name, next) NOINLINE void name(void) { \
			volatile char pad[300] = {1}; for (int i = 0; i < 10000000; i++) sink++; next(); sink++; }
		LEVEL(e, spin) LEVEL(d, e) LEVEL(c, d) LEVEL(b, c) LEVEL(a, b)
		int main(void) { a(); return 0; }`))
	follow(t, "with --stitch", convert(t, recording, profile.Options{}), convert(t, recording, profile.Options{Stitch: true}))
}

func TestFramePointers(t *testing.T) {
	needsX86(t)
	without, with := build(t, plainMain), build(t, plainMain, framed)
	copies := record(t, dwarf, without)
	follow(t, "-fno-omit-frame-pointer, or record", run(t, "-g", without), run(t, "-g", with), convert(t, copies, profile.Options{}))
	chain := profile.Options{Unwind: profile.UnwindFP}
	follow(t, "build it with -fno-omit-frame-pointer", convert(t, copies, chain), convert(t, record(t, dwarf, with), chain))

	skipping := build(t, `
		NOINLINE __attribute__((optimize("omit-frame-pointer"))) void leaf(void) { for (int i = 0; i < 100000000; i++) sink++; }
		void (*volatile to_leaf)(void) = leaf;
		NOINLINE void one(void) { to_leaf(); sink++; }
		void (*volatile to_one)(void) = one;
		int main(void) { to_one(); return 0; }`, framed)
	follow(t, "record with --call-graph dwarf", run(t, "-g", skipping), run(t, dwarf, skipping))
}

func TestLeavesOnRISCV(t *testing.T) {
	const fixtures = "../../../testdata/"
	opts := profile.Options{SymFS: fixtures + "root"}
	follow(t, "loses its way in GCC's leaf", convert(t, fixtures+"riscv64/fp.data", opts), convert(t, fixtures+"riscv64/debugframe.data", opts))
}

func TestCallGraphs(t *testing.T) {
	needsX86(t)
	program, tables := build(t, plainMain, framed), profile.Options{Unwind: profile.UnwindDWARF}
	copies := record(t, dwarf, program)
	follow(t, "record with --call-graph dwarf", run(t, "", program), convert(t, copies, profile.Options{}))
	follow(t, "--unwind dwarf needs", convert(t, record(t, "-g", program), tables), convert(t, copies, tables))
	follow(t, "only some events", run(t, "-e task-clock/call-graph=dwarf/", program),
		run(t, dwarf+" -e task-clock/call-graph=dwarf/", program))
}

func TestUnwindTables(t *testing.T) {
	needsX86(t)
	const noTables = "-fno-asynchronous-unwind-tables"
	chained := record(t, dwarf, build(t, plainMain, noTables, framed))
	follow(t, "leave out --unwind dwarf", convert(t, chained, profile.Options{Unwind: profile.UnwindDWARF}),
		convert(t, chained, profile.Options{}))

	// Computed jumps keep the instructions from proving this frame.
	const jumps = `
		NOINLINE void twisty(void (*f)(void)) {
			static void *volatile next = &&hidden;
			volatile char pad[40];
			goto *next;
		hidden:
			pad[0] = 1;
			f();
			goto *(next = &&out, next);
		out:
			sink++;
		}
		int main(void) { twisty(spin); return 0; }`
	program := build(t, jumps, noTables, "-g")
	debug := program + ".debug"
	spin.Shell(t, `objcopy --only-keep-debug "$1" "$2"; strip "$1"`, program, debug)
	recording := record(t, dwarf+" --buildid-mmap", program)
	root := t.TempDir()
	spin.Shell(t, `mv "$2" "$3/saved"; mkdir -p "$3/usr/bin"; cp "$1" "$3/usr/bin/app"`, program, debug, root)
	before := convert(t, recording, profile.Options{})
	follow(t, "-fasynchronous-unwind-tables", before, run(t, dwarf, build(t, jumps)))
	follow(t, "or guess with --scan", before, convert(t, recording, profile.Options{Scan: true}))

	packaged := moved(t, recording, program, "/usr/bin/app")
	before = convert(t, packaged, profile.Options{SymFS: root})
	install(t, root, root+"/saved")
	follow(t, "which may have .debug_frame", before, convert(t, packaged, profile.Options{SymFS: root}))
}

func TestOtherStacks(t *testing.T) {
	needsX86(t)
	program := build(t, `
		#include <signal.h>
		#include <stdlib.h>
		static void handler(int unused) { spin(); exit(0); }
		NOINLINE void trap(void) { __builtin_trap(); }
		int main(void) {
			sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
			sigaction(SIGILL, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
			trap();
		}`, framed)
	follow(t, "the interrupted stack is not in the copy", run(t, dwarf, program), run(t, "-g", program))
}

func TestGoSystemStack(t *testing.T) {
	needsX86(t)
	program := testenv.Temp(t, "program")
	testenv.Run(t, "go", "build", "-o", program, write(t, program+".go", []byte(`package main
		import "runtime"
		func main() { var pcs [9]uintptr; for range 400000 { runtime.Callers(0, pcs[:]) } }`)))
	follow(t, "the goroutine's stack is elsewhere", run(t, dwarf, program), run(t, "-g", program))
}

func TestOverwrittenMappings(t *testing.T) {
	needsX86(t)
	program := build(t, plainMain)
	const ring = dwarf + " -m 64 --overwrite" // small enough to wrap round
	endless := exec.CommandContext(t.Context(), build(t, `int main(void) { for (;;) spin(); }`))
	if err := endless.Start(); err != nil {
		t.Fatal(err)
	}
	stoppedFirst := run(t, fmt.Sprint(ring, " -p ", endless.Process.Pid), "sleep", "0.2")
	_ = endless.Process.Kill()
	_ = endless.Wait()
	follow(t, "perf listed mappings only when it ended", run(t, ring, program), run(t, dwarf, program), stoppedFirst)
}

func TestDamagedSample(t *testing.T) {
	needsX86(t)
	r := fakeperf.App(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.Callchain})
	r.Sample(fakeperf.At{PID: 1, Time: 1, Misc: fakeperf.User}, 0xa010, 1, 1000)
	damaged := convert(t, write(t, testenv.Temp(t, "perf.data"), r.File()), profile.Options{})
	follow(t, "record again", damaged, run(t, dwarf, build(t, plainMain)))
}
