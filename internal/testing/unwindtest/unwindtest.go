// Package unwindtest gives the packages under unwind one small x86-64 program to be tested on.
package unwindtest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math"
	"os"
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Each label that starts with "in_" follows a call, but for in_leaf and in_bare.
const source = `
.macro func name; .type \name,@function; \name: .cfi_startproc; .endm
.macro done name; .cfi_endproc; .size \name,.-\name; .endm
.macro frame; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp,-16; mov %rsp,%rbp; .cfi_def_cfa_register %rbp; .endm
.globl _start, main
func _start; .cfi_undefined %rip; call outer; in_start: hlt; done _start
func outer; frame; call inner; in_outer: call bare; in_outer_bare: call *%rax; in_outer_pointer: leave; ret; done outer
func inner; frame; call leaf; in_inner: leave; ret; done inner
func main; frame; call outer; in_main: leave; ret; done main
func leaf; nop; in_leaf: ret; done leaf
.type bare,@function; bare: sub $24,%rsp; in_bare: add $24,%rsp; ret; .size bare,.-bare
`

// StackBase is the stack pointer of a Program's samples.
const StackBase = 0x7000_0000

// A Program is the program, mapped into a process.
type Program struct {
	Path    string
	Labels  map[string]uint64
	Table   *sites.Table
	Locator *sites.Locator
	input   sample.Input
}

// New assembles the program. Its Locator is ready for use.
func New(t *testing.T) *Program {
	t.Helper()
	p := &Program{Path: testenv.Temp(t, "program"), Labels: map[string]uint64{}}
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.WriteFile(p.Path+".s", []byte(source), 0o644))
	testenv.Run(t, "x86_64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-Ttext-segment=0x400000", p.Path+".s", "-o", p.Path)
	file, err := elf.Open(p.Path)
	check(err)
	defer file.Close()
	symbols, err := file.Symbols()
	check(err)
	for _, s := range symbols {
		p.Labels[s.Name] = s.Value
	}

	recording := fakeperf.New(fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic})
	recording.Machine = "x86_64"
	recording.Mmap(fakeperf.At{PID: 1, Misc: fakeperf.User}, 0x401000, 0x1000, 0x1000, p.Path)
	reader, err := perfdata.NewReader(bytes.NewReader(recording.File()))
	check(err)
	t.Cleanup(reader.Close)
	modules := module.NewSet(t.Context(), find.Search{})
	t.Cleanup(modules.Close)
	tracker := space.NewTracker(modules.Recording(reader, find.Origin{}), new(space.Threads), modules.Opaque("[kernel]"))
	for record := reader.Next(); record != nil; record = reader.Next() {
		tracker.Apply(record)
	}
	p.input.Record.Event = reader.Events[0]
	_, p.input.Space = tracker.Thread(1, 1)
	p.Table = sites.NewTable(modules, rules.Auto, func(*module.Module) {})
	p.Locator = sites.NewLocator(p.Table)
	p.Sample("in_leaf", 0)
	return p
}

// Sample returns a sample at a label, and has the Locator use it.
func (p *Program) Sample(label string, fp uint64, stack ...uint64) *sample.Sample {
	cpu := arch.Of(frame.AMD64)
	s := &sample.Sample{
		Input: &p.input, KernelCPU: cpu, CPU: cpu, HasCopy: true, Mask: math.MaxUint64,
		Core: frame.Core{PC: p.Labels[label], SP: StackBase, FP: fp},
		Copy: frame.Stack{Base: StackBase, Data: Words(stack...), WordSize: 8, Full: true},
	}
	p.Locator.Use(s)
	return s
}

// Words returns values as they lie in memory.
func Words(values ...uint64) (data []byte) {
	for _, v := range values {
		data = binary.LittleEndian.AppendUint64(data, v)
	}
	return data
}

// Exact returns the site of a sample at a label.
func (p *Program) Exact(label string) *dwarfunwind.Entry {
	return p.Locator.User(p.Labels[label], place.Exact)
}

// Return returns the site of a return to a label.
func (p *Program) Return(label string) *dwarfunwind.Entry { return p.Locator.Return(p.Labels[label]) }

// Whole returns the stack under a sample at in_leaf whose frame pointer is StackBase+8, and the ids of its frames.
func (p *Program) Whole() (stack []uint64, ids []uint32) {
	stack = []uint64{p.Labels["in_inner"], StackBase + 24, p.Labels["in_outer"], 0, p.Labels["in_start"]}
	return stack, []uint32{p.Exact("in_leaf").ID, p.Return("in_inner").ID, p.Return("in_outer").ID, p.Return("in_start").ID}
}
