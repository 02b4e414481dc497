package dwarfunwind

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/perfunwind/perfunwind/frame"
)

// A Binary is the unwind tables of an ELF file. Goroutines can share one.
type Binary struct {
	abi      *frame.ABI
	entry    uint64
	segments []elf.ProgHeader
	tables   []*Table
}

// NewBinary reads a file's .eh_frame and .debug_frame. The file is not needed afterwards.
func NewBinary(file *elf.File) (*Binary, error) {
	machine := frame.ArchOfELF(file.Machine)
	if machine == frame.UnknownArch {
		return nil, fmt.Errorf("cannot unwind code for %v", file.Machine)
	}
	b := &Binary{abi: machine.ABI(), entry: file.Entry &^ machine.ABI().ModeBit}
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD {
			b.segments = append(b.segments, p.ProgHeader)
		}
	}
	frames, err1 := readSection(file, ".eh_frame")
	header, err2 := readSection(file, ".eh_frame_hdr")
	debug, err3 := readSection(file, ".debug_frame")
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	b.tables = []*Table{NewEHFrame(machine, EHFrame{Frames: frames, Header: header}), NewDebugFrame(machine, debug.Data)}
	return b, nil
}

// readSection returns an empty section for one that the file lacks.
func readSection(file *elf.File, name string) (Section, error) {
	s := file.Section(name)
	if s == nil || s.Type == elf.SHT_NOBITS {
		return Section{}, nil
	}
	data, err := s.Data()
	if err != nil {
		return Section{}, fmt.Errorf("reading %s: %w", name, err)
	}
	return Section{Data: data, Addr: s.Addr}, nil
}

// address returns the link-time address of a file offset, or 0 if no segment holds it.
func (b *Binary) address(offset uint64) uint64 {
	for _, s := range b.segments {
		if offset-s.Off < s.Filesz {
			return offset - s.Off + s.Vaddr
		}
	}
	return 0
}

// row fills in the row of a link-time address, or says why a walk ends there.
func (b *Binary) row(addr uint64, row *Row) frame.End {
	for _, table := range b.tables {
		fde, ok := table.Find(addr)
		if ok && fde.Start == b.entry && b.entry != 0 {
			return frame.Root // not every entry point says that it has no caller
		}
		if ok && fde.Row(addr, row) == nil {
			return frame.Continue
		}
	}
	return frame.NoUnwindInfo
}
