package dwarfunwind_test

import (
	"debug/elf"
	"fmt"
	"log"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/perfdata"
)

// This unwinds the first sample of a recording of one process. The binaries are under testdata/root.
func ExampleUnwinder() {
	reader := must(perfdata.Open("../testdata/demo.data"))
	defer reader.Close()

	var mappings []dwarfunwind.Mapping
	var sample perfdata.Sample
	for record := reader.Next(); record != nil; record = reader.Next() {
		if record.Type == perfdata.RecordSample && record.Sample(&sample) {
			break
		}
		if record.Type != perfdata.RecordMmap2 {
			continue
		}
		m, _ := record.Mmap()
		if file, err := elf.Open("../testdata/root" + string(m.Path)); err == nil {
			tables := must(dwarfunwind.NewBinary(file))
			mappings = append(mappings, dwarfunwind.Mapping{Start: m.Start, Length: m.Length, Offset: m.Offset, Binary: tables})
			file.Close()
		}
	}

	var regs frame.Regs
	task := sample.UserRegs(reader.Arch(), &regs)
	var unwinder dwarfunwind.Unwinder
	stack, end := unwinder.Unwind(nil, task, &regs, sample.Stack, mappings)
	for _, f := range stack {
		fmt.Printf("%#x\n", f.Addr)
	}
	fmt.Println(end)
	// Output:
	// 0x400229
	// 0x400248
	// 0x400163
	// 0x400177
	// complete
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
