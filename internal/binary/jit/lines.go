package jit

import "github.com/perfunwind/perfunwind/internal/base/cursor"

const maxPadding = 8 // at the end of a record

// Line returns the source position of the instruction at addr, or "" and 0.
// Within an inlined call, that is a position in the callee. It reads the
// code's whole line table each time.
func (c *Code) Line(addr uint64) (file string, line int) {
	offset := addr - c.Start
	if len(c.lines) == 0 || offset >= c.Size {
		return "", 0
	}
	// The table of V8's baseline code counts bytes of bytecode, not of instructions.
	mark, function, fromV8 := cutV8Tier(c.Name())
	if mark == '^' {
		return "", 0
	}
	table := cursor.At(c.lines, 8) // past the code's address
	script := v8Script(function)
	var name, bestName []byte
	var best uint64
	for n := table.U64(); n > 0 && table.OK(); n-- {
		at, number := table.U64()-c.lineOff, int32(table.U32())
		table.U32() // discriminator
		if fromV8 {
			name = c.readV8File(&table, n == 1, script)
		} else if next := table.CString(); string(next) != "\xff" {
			name = next
		}
		if best <= at && at <= offset {
			best, bestName, line = at, name, int(max(number, 0))
		}
	}
	// Anything more than padding means that the entries were not where we read them.
	if !table.OK() || table.Len() > maxPadding || len(bestName) == 0 {
		return "", 0
	}
	return string(bestName), line
}

// removeLineBias undoes a workaround in V8, LLVM and others. perf inject puts
// the code after the headers of an ELF file without moving its lines, so they
// add the headers' size to each line's address. Nothing says who did, but in
// nearly every dump some function has a line for its first instruction.
func removeLineBias(codes []Code, fromV8 bool) {
	const (
		elf32Header       = 0x34
		elf64Header       = 0x40
		withProgramHeader = 0x80
	)
	bias := uint64(never)
	for i := range codes {
		table := cursor.At(codes[i].lines, 8)
		if n, first := table.U64(), table.U64(); n > 0 && table.OK() {
			bias = min(bias, first-codes[i].lineOff)
		}
	}
	switch {
	case bias == elf32Header || bias == elf64Header || bias == withProgramHeader:
	case fromV8 && bias > elf64Header:
		bias = elf64Header
	default:
		return
	}
	for i := range codes {
		codes[i].lineOff += bias
	}
}
