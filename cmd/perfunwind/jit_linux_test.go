// The race detector needs more memory than the cap.
//go:build !race

package main

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
)

func TestManyForksOfGeneratedCode(t *testing.T) {
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	r.Mmap(app, 1<<12, 1<<12, 0, "//anon")
	const forks = 530_000
	for i := range int32(forks) {
		r.Fork(app, i+2, i+2)
		if i%10 == 0 {
			r.Sample(fakeperf.At{PID: int(i + 2), Misc: fakeperf.User}, 1<<12, 1)
		}
	}
	capped(t, r, 0, "53000 samples", ";[jit] ")
}

func TestManyLoadsOfABPFProgram(t *testing.T) {
	r := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	kernel := fakeperf.At{PID: 1, Misc: fakeperf.Kernel}
	const recordKsymbol, base, loads = 17, 0xffffffffa0000000, 530_000
	for i := range uint64(loads) {
		r.Kernel(recordKsymbol, kernel, base+i<<8, uint32(1<<8), uint16(1), uint16(0), "bpf_prog_0123_filter")
	}
	r.Sample(kernel, uint64(base), 1)
	r.Sample(kernel, uint64(base+(loads-1)<<8), 1)
	capped(t, r, 0, "bpf_prog_0123_filter", " 2\n")
}
