// The race detector needs more memory than the cap.
//go:build !race

package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// capped converts a recording with 1.5 GB of memory and two minutes of CPU time, past which the kernel ends the process.
func capped(t *testing.T, r *fakeperf.Recording, wantCode int, want ...string) (stdout string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", "ulimit -d 1500000 && ulimit -t 120 && exec perfunwind --format folded -")
	var out, errs bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(r.Pipe()), &out, &errs
	err := cmd.Run()
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() || status.ExitStatus() != wantCode {
		t.Fatalf("got %v, want exit status %d:\n%.2000s", err, wantCode, &errs)
	}
	for _, text := range want {
		if !strings.Contains(out.String()+errs.String(), text) {
			t.Errorf("no %q in:\n%.2000s\n%.2000s", text, &out, &errs)
		}
	}
	return out.String()
}

var app = fakeperf.At{PID: 1, Misc: fakeperf.User}

func TestLimitOnMappings(t *testing.T) {
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	r.Sample(app, 0, 1)
	for i := range uint64(1<<19 + 2) {
		r.Mmap(app, i<<13, 1<<12, 0, "//anon")
	}
	capped(t, r, exitFailed, "more than 524288 executable mappings")
}

func TestLimitOnBinaries(t *testing.T) {
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	r.Sample(app, 0, 1)
	for i := range 1<<19 + 1 {
		r.Mmap(app, 1<<12, 1<<12, 0, fmt.Sprintf("/%d", i))
	}
	capped(t, r, exitFailed, "more than 524288 different binaries")
}

// Linux allows a process 65,530 mappings, and "perf inject --jit" writes a file for each function.
func TestMoreBinariesThanMappings(t *testing.T) {
	const files = 66_000
	program := testenv.Compile(t, "x86_64-linux-gnu-gcc", "void spin(void) { for (;;); }", testenv.Temp(t, "0"),
		"-nostdlib", "-shared", "-fno-asynchronous-unwind-tables", "-Wl,-z,norelro")
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	// Links to its folder give one file many paths.
	dir := filepath.Dir(program)
	for i := range 257 {
		if err := os.Symlink(".", fmt.Sprintf("%s/d%d", dir, i)); err != nil {
			t.Fatal(err)
		}
	}
	for i := range files {
		r.Mmap(app, 0x1000, 0x1000, 0x1000, fmt.Sprintf("%s/d%d/d%d/0", dir, i/257, i%257))
		r.Sample(app, 0x1004, 1)
	}
	capped(t, r, 0, ";spin 66000\n")
}

func TestManyMissingBinaries(t *testing.T) {
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.Callchain})
	for i := range 250_000 {
		r.Mmap(app, 0x1000, 0x1000, 0x1000, fmt.Sprintf("/missing/%d", i))
		r.Sample(app, 0x1004, 1, fakeperf.Counted(fakeperf.InUser, 0x1004))
	}
	capped(t, r, 0, "[incomplete: binary not found];249999 1\n")
}

// withStack returns a recording of one sample in a mapping, with the given registers of perf's mask and stack.
func withStack(machine, path string, mask uint64, regs []any, stack []byte) *fakeperf.Recording {
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.RegsUser | fakeperf.StackUser, UserRegs: mask})
	r.Machine = machine
	r.Mmap(app, 0x401000, 0x1000, 0x1000, path) // as GNU ld lays out a page of code
	r.Sample(app, 0, 1, 2, fakeperf.Pack(regs...), len(stack), stack, len(stack))
	return r
}

func TestLimitOnDepth(t *testing.T) {
	// An ARM signal frame that interrupted its own trampoline, on its own stack.
	const sp, pc, registers = 0x8000, 0x401100, 32
	stack := make([]byte, 256)
	binary.LittleEndian.PutUint32(stack, 0x5ac3c35a)
	binary.LittleEndian.PutUint32(stack[registers+4*13:], sp)
	binary.LittleEndian.PutUint32(stack[registers+4*15:], pc)
	r := withStack("armv7l", "[sigpage]", 1<<13|1<<15, []any{sp, pc}, stack)
	if out := capped(t, r, 0, "[incomplete: too many frames]"); strings.Count(out, ";") > len(stack) {
		t.Errorf("%d frames from a copy of %d bytes", strings.Count(out, ";"), len(stack))
	}
}

// pastLimits builds testdata/limits.S, and returns it and a recording of a sample in it.
func pastLimits(t *testing.T, flags ...string) (string, *fakeperf.Recording) {
	program := testenv.Temp(t, "limits")
	testenv.Run(t, "x86_64-linux-gnu-gcc", append(flags, "-nostdlib", "-shared", "testdata/limits.S", "-o", program)...)
	f, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	pc := 0x400000 + int(f.Section(".text").Offset)
	return program, withStack("x86_64", program, 1<<7|1<<8, []any{0x8000, pc}, make([]byte, 64))
}

func TestLimitsOnExpressionsAndInlining(t *testing.T) {
	_, r := pastLimits(t)
	capped(t, r, 0, "[incomplete: no unwind information];endless 1\n", "debug information:", "deep")
}

func TestLimitOnInflatedSize(t *testing.T) {
	program, r := pastLimits(t, "-Wl,--compress-debug-sections=zlib")
	data, err := os.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	binary.LittleEndian.PutUint64(data[f.Section(".debug_info").Offset+8:], 4<<30) // ch_size
	if err := os.WriteFile(program, data, 0o600); err != nil {
		t.Fatal(err)
	}
	capped(t, r, 0, ";endless 1\n", "past the limit")
}
