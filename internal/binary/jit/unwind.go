package jit

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// ehFrameOf returns the .eh_frame in the body of an unwinding record, or nil.
//
// Runtimes put the header last, as perf reads it, though perf's specification has it first.
// One function needs no header.
func ehFrameOf(body []byte) []byte {
	c := cursor.New(body)
	size := c.U64()
	headerSize := c.U64()
	c.U64() // how much of it is mapped
	data := c.Bytes(size)
	if !c.OK() || headerSize >= size {
		return nil
	}
	return data[:size-headerSize]
}

// Row fills in the row of an address from the code's unwinding record, if it has one that covers the address.
func (c *Code) Row(arch frame.Arch, addr uint64, row *dwarfunwind.Row) bool {
	data := ehFrameOf(c.unwinding)
	if data == nil || arch == frame.UnknownArch {
		return false
	}
	// Its pointers are relative to where perf would put it: after the code, at a multiple of 8.
	section := dwarfunwind.Section{Data: data, Addr: c.Start + (c.Size+7)&^7}
	fde, ok := dwarfunwind.NewEHFrame(arch, dwarfunwind.EHFrame{Frames: section}).Find(addr)
	return ok && fde.Row(addr, row) == nil
}
