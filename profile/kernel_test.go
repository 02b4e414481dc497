package profile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

func needKernel(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root sees the kernel's addresses")
	}
}

// editKallsyms writes a copy of a kallsyms file with other addresses.
func editKallsyms(t *testing.T, text string, move func(addr uint64, name string) uint64) string {
	t.Helper()
	var edited []byte
	for line := range strings.Lines(text) {
		var addr uint64
		var kind, name string
		if _, err := fmt.Sscanf(line, "%x %s %s", &addr, &kind, &name); err != nil {
			t.Fatal(err)
		}
		edited = fmt.Appendf(edited, "%016x%s", move(addr, name), line[16:])
	}
	path := testenv.Temp(t, "kallsyms")
	overwrite(t, path, edited)
	return path
}

// anotherBuild moves all but the symbols that a recording has the addresses of.
func anotherBuild(addr uint64, name string) uint64 {
	if slices.Contains([]string{"_text", "_stext", "_etext", "_edata", "_end"}, name) {
		return addr
	}
	return addr + 0x1230
}

func TestThisKernel(t *testing.T) {
	recordsHere(t)
	needKernel(t)
	recording := testenv.Record(t, []string{"-F", "10000", "-g"}, "sh", "-c",
		`for i in $(seq 150); do ls -lR /usr/include/linux | cat > /dev/null; done`)
	symbols := readText(t, "/proc/kallsyms")
	const syscall = "do_syscall_64"
	here := convertAlone(t, recording, profile.Options{})
	wantShare(t, syscall, withCalls(here.stacks, syscall), here.stacks, 10)

	t.Run("another boot", func(t *testing.T) {
		path := editKallsyms(t, symbols, func(addr uint64, _ string) uint64 { return addr + 0x1e00000 })
		if diff := cmp.Diff(fold(here.stacks), fold(convertAlone(t, recording, profile.Options{Kallsyms: path}).stacks)); diff != "" {
			t.Error(diff)
		}
	})
	for why, move := range map[string]func(uint64, string) uint64{
		"every address is zero":        func(uint64, string) uint64 { return 0 },
		"is elsewhere":                 func(addr uint64, _ string) uint64 { return addr + 0x1230 },
		"do not fit the sampled calls": anotherBuild,
	} {
		t.Run(why, func(t *testing.T) {
			got := convertAlone(t, recording, profile.Options{Kallsyms: editKallsyms(t, symbols, move)})
			got.wantProblem(t, "not used", why)
			for _, l := range got.pprof(t).Location {
				if name := l.Line[0].Function.Name; l.Mapping != nil && strings.HasPrefix(l.Mapping.File, "[kernel") && name != "[kernel]" {
					t.Fatalf("a frame is called %s", name)
				}
			}
		})
	}

	t.Run("vmlinux", func(t *testing.T) {
		var text, start, end uint64
		editKallsyms(t, symbols, func(addr uint64, name string) uint64 {
			switch {
			case name == "_text":
				text = addr
			case name == syscall:
				start = addr
			case start != 0 && end == 0 && addr > start:
				end = addr
			}
			return addr
		})
		// A stand-in for the kernel at another address, with one function where the real one has it.
		build := func(id string) string {
			return testenv.Compile(t, "gcc", fmt.Sprintf(`asm(".text; .globl _text, _stext; _text: _stext: .skip %d");
				static inline __attribute__((always_inline)) void inlined(void) { asm(".skip %d"); }
				void stand_in(void) { inlined(); }`, start-text, end-start), testenv.Temp(t, "vmlinux"),
				"-O1", "-g", "-fno-toplevel-reorder", "-fcf-protection=none", "-nostdlib", "-static",
				"-Wl,-Ttext=0x1000000,-e,_text,--build-id=0x"+id)
		}
		id := strings.TrimSpace(spin.Shell(t, `perf buildid-list -k -i "$1"`, recording))
		got := convertAlone(t, recording, profile.Options{Vmlinux: build(id)})
		if ours, want := withCalls(got.stacks, "stand_in;inlined").Samples(), withCalls(here.stacks, syscall).Samples(); ours != want {
			t.Errorf("%d samples are in the stand-in, want %d", ours, want)
		}
		for _, l := range got.pprof(t).Location {
			if l.Line[0].Function.Name == "inlined" && (l.Line[0].Line != 2 || l.Line[1].Line != 3) {
				t.Errorf("lines %d and %d, want 2 and 3", l.Line[0].Line, l.Line[1].Line)
			}
		}
		other := convertAlone(t, recording, profile.Options{Vmlinux: build("0123456789abcdef")})
		other.wantNone(t, "stand_in")
		other.wantProblem(t, "not used", "its build id is")
	})
}

func TestBPFProgram(t *testing.T) {
	recordsHere(t)
	needKernel(t)
	if jit, _ := os.ReadFile("/proc/sys/net/core/bpf_jit_enable"); string(jit) != "1\n" {
		testenv.Unavailable(t, "this kernel does not compile BPF programs")
	}
	program := testenv.Temp(t, "bpf")
	testenv.Run(t, "gcc", "-O2", "testdata/kernel/bpf.c", "-o", program)
	recording := testenv.Record(t, withChains, program)
	name := spin.Shell(t, `perf script -i "$1" -F ip,sym | grep -o 'bpf_prog_.*_multiply' | sed -n 1p`, recording)
	convertAlone(t, recording, profile.Options{}).wantMostly(t, strings.TrimSpace(name))
}

// The recording is of an arm64 kernel with KASLR, to which perf gives no length.
func TestKernelModuleFromAnotherBoot(t *testing.T) {
	dir := filepath.Join("testdata", "kernel")
	for _, boot := range []string{"same-boot.kallsyms", "next-boot.kallsyms"} {
		got := convertAlone(t, filepath.Join(dir, "module.data"), profile.Options{Kallsyms: filepath.Join(dir, boot)})
		wantShare(t, boot, withCalls(got.stacks, "blk_mq_dispatch_rq_list;virtio_queue_rq;virtblk_prep_rq;blk_mq_start_request"), got.stacks, 100)
		got.wantProblem(t, "unverified", boot)
	}
}
