package profile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// bootAt records the same work, in the kernel, a module, a BPF program, freed code and
// a guest, with the kernel at one address and the rest at another.
func bootAt(t *testing.T, kernel, others uint64) string {
	r := fakeperf.New(fakeperf.Event{Name: "cycles", Period: 1, SampleType: fakeperf.Basic})
	at := fakeperf.At{PID: -1, Misc: fakeperf.Kernel}
	r.Mmap(at, kernel, 0x100000, kernel, "[kernel.kallsyms]_text")
	r.Mmap(at, others&^0xfff, 0x4000, 0, "/lib/modules/disk.ko")
	const ksymbol, bpf = 17, 1
	r.Kernel(ksymbol, at, others+0x8000, uint32(0x100), uint16(bpf), uint16(0), "bpf_prog_1_filter")
	for _, ip := range []uint64{kernel + 0x1234, others&^0xfff + 0x56, others + 0x8010, others + 0x9000} {
		r.Sample(fakeperf.At{PID: 1, Time: 1, Misc: fakeperf.Kernel}, ip, 1)
	}
	r.Sample(fakeperf.At{PID: 1, Time: 1, Misc: fakeperf.GuestKernel}, kernel, 1)
	r.Sample(fakeperf.At{PID: 1, Time: 1, Misc: fakeperf.User}, kernel, 1)
	return saveIn(t, t.TempDir(), "perf.data", r.Pipe())
}

func TestOutputDoesNotDependOnTheKernelsAddresses(t *testing.T) {
	first, second := bootAt(t, 0xffffffffbe200000, 0xffffffffc0123040), bootAt(t, 0xffffffffa4e00000, 0xffffffffc0456780)
	for _, level := range []profile.Symbolize{profile.SymbolizeFull, profile.SymbolizeNone} {
		all := func(path string) string {
			result := convertRecording(t, path, profile.Options{Symbolize: level, SymFS: t.TempDir()})
			var text strings.Builder
			p, err := result.Profile()
			if err := errors.Join(err, result.WriteFolded(&text), result.WriteHTML(&text)); err != nil {
				t.Fatal(err)
			}
			p.TimeNanos = 0
			return p.String() + text.String()
		}
		a, b := all(first), all(second)
		if a != b {
			t.Errorf("%s: two boots differ:\n%.2000s\n%.2000s", level, a, b)
		}
		for _, want := range []string{"[kernel.kallsyms]_text+0x1234 1", "disk.ko+0x56 1", "bpf_prog_1_filter 1"} {
			if level == profile.SymbolizeNone && !strings.Contains(a, want) {
				t.Errorf("no %q in %.2000s", want, a)
			}
		}
	}
}

func TestPprofNamesKernelFramesFromAVmlinux(t *testing.T) {
	needAMD64(t)
	vmlinux := testenv.Compile(t, "gcc", `asm(".text; .globl _text; _text: .skip 0x1230");
		void hot(void) { asm(".skip 8"); }
		void cold(void) { asm(".skip 8"); }`, testenv.Temp(t, "vmlinux"), "-g", "-O1", "-fno-toplevel-reorder", "-mcmodel=kernel", "-fno-pic",
		"-nostdlib", "-static", "-Wl,-Ttext=0xffffffff81000000,-e,_text,--build-id=none")
	saved := pprofFile(t, bootAt(t, 0xffffffffbe200000, 0xffffffffc0123040), profile.Options{Symbolize: profile.SymbolizeNone})
	for _, tool := range []string{goPprof(t), googlePprof(t)} {
		wantPrinted(t, tool, []string{"-top", vmlinux, saved}, `^ +1 .* hot$`)
	}
}

func TestProfileHasNoArguments(t *testing.T) {
	recording := testenv.Record(t, withChains, "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done", "--password=secret")
	comments := strings.Join(parsedProfile(t, profile.Options{}, recording).Comments, "\n")
	if !strings.HasSuffix(comments, " sh ...") || !strings.Contains(comments, "perf record") {
		t.Errorf("comments %q", comments)
	}
}
