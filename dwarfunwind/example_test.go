package dwarfunwind_test

import (
	"encoding/binary"
	"fmt"
	"log"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// This unwinds one frame. A real caller takes the section from debug/elf, and
// the registers and the stack from a sample.
func Example() {
	const ehFrame = "" +
		// A CIE: at a function's entry, the CFA is rsp+8 and the return address lies below it.
		"\x12\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01\x78\x10\x01\x03\x0c\x07\x08\x90\x01" +
		// The FDE of 32 bytes at 0x1000, which start with "push %rbp".
		"\x12\x00\x00\x00\x1a\x00\x00\x00\x00\x10\x00\x00\x20\x00\x00\x00\x00\x41\x0e\x10\x86\x02"
	table := dwarfunwind.NewEHFrame(frame.AMD64, dwarfunwind.EHFrame{Frames: dwarfunwind.Section{Data: []byte(ehFrame)}})
	abi := frame.AMD64.ABI()

	core := frame.Core{PC: 0x1004, SP: 0x7000}
	stack := frame.Stack{Base: core.SP, WordSize: abi.WordSize}
	stack.Data = binary.LittleEndian.AppendUint64(stack.Data, 0x7040) // the saved rbp
	stack.Data = binary.LittleEndian.AppendUint64(stack.Data, 0x2345) // the return address

	var cache dwarfunwind.Cache
	key := dwarfunwind.Key{Binary: 1, Offset: core.PC}
	entry := cache.Get(key)
	if entry == nil {
		fde, ok := table.Find(core.PC)
		if !ok {
			log.Fatal("no unwind information")
		}
		var row dwarfunwind.Row
		if err := fde.Row(core.PC, &row); err != nil {
			log.Fatal(err)
		}
		fmt.Println(row.Format(abi))
		entry = cache.Add(key, row.Rule(abi), 0)
	}
	if end := entry.Rule.Step(&core, &stack); end != frame.Continue {
		log.Fatal(end)
	}
	fmt.Printf("caller: pc=%#x sp=%#x fp=%#x\n", core.PC, core.SP, core.FP)
	// Output:
	// cfa=rsp+16 rbp=[cfa-16] rip=[cfa-8]
	// caller: pc=0x2345 sp=0x7010 fp=0x7040
}
