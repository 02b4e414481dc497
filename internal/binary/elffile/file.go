// Package elffile reads ELF files in place: headers, sections, symbols and PLT stubs.
//
// Addresses here are link-time addresses unless a name says "offset".
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

// A File is a little-endian ELF file. Its methods are safe for concurrent use.
type File struct {
	Path     string
	Machine  elf.Machine
	CPU      *arch.CPU
	Type     elf.Type
	WordSize int // 4 or 8
	Entry    uint64
	Progs    []elf.ProgHeader
	Sections []*Section // by section index
	BuildID  []byte
	Info     fs.FileInfo // nil unless opened from a path

	data      []byte
	debugOnly bool
	view      *mmap.File
}

// Open maps and parses the file at path.
func Open(path string) (*File, error) {
	return OpenPart(path, func(data []byte) ([]byte, error) { return data, nil })
}

// OpenPart is Open for an image inside another file, which part picks from that file's contents.
func OpenPart(path string, part func([]byte) ([]byte, error)) (*File, error) {
	view, err := mmap.Open(path)
	if err != nil {
		return nil, err
	}
	var f *File
	data, err := part(view.Data)
	if err == nil {
		f, err = Parse(data)
	}
	if err != nil {
		view.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.Path, f.view, f.Info = path, view, view.Info
	return f, nil
}

// Parse parses an ELF image, and keeps using data.
func Parse(data []byte) (*File, error) {
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return nil, errors.New("not an ELF file")
	}
	headers, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("damaged ELF file: %w", err)
	}
	if headers.ByteOrder != binary.LittleEndian {
		return nil, errors.New("big-endian ELF file")
	}
	f := &File{Machine: headers.Machine, Type: headers.Type, Entry: headers.Entry, WordSize: 8, data: data}
	f.CPU = arch.Of(frame.ArchOfELF(f.Machine))
	if headers.Class == elf.ELFCLASS32 {
		f.WordSize = 4
	}
	for _, p := range headers.Progs {
		f.Progs = append(f.Progs, p.ProgHeader)
	}
	for _, s := range headers.Sections {
		f.Sections = append(f.Sections, f.newSection(&s.SectionHeader))
		// Older versions of "perf inject --jit" write no program headers.
		if len(headers.Progs) == 0 && f.Type != elf.ET_REL && s.Name == ".text" {
			f.Progs = append(f.Progs, elf.ProgHeader{
				Type: elf.PT_LOAD, Flags: elf.PF_R | elf.PF_X, Off: s.Offset, Vaddr: s.Addr, Filesz: s.Size, Memsz: s.Size,
			})
		}
	}
	f.debugOnly = hasDroppedCode(f.Sections)
	f.BuildID = bytes.Clone(f.findBuildID())
	return f, nil
}

// Close unmaps the file. No slice or name taken from it may be used afterwards.
func (f *File) Close() {
	if f != nil && f.view != nil {
		f.view.Close()
	}
}

// Release takes the file's pages out of the process's resident memory, until they are next read.
func (f *File) Release() {
	if f.view != nil {
		f.view.Release(0, len(f.view.Data))
	}
}

// Bytes returns the whole file.
func (f *File) Bytes() []byte { return f.data }

// Section returns the first section of that name that has contents, or nil.
// A ".debug_" name also finds its ".zdebug_" form.
func (f *File) Section(name string) *Section {
	if f == nil {
		return nil
	}
	for _, s := range f.Sections {
		if s.Name == name && s.Size > 0 && s.Type != elf.SHT_NOBITS {
			return s
		}
	}
	return nil
}

// Err says why a section that was read came short, or is nil.
func (f *File) Err() error {
	for i := 0; f != nil && i < len(f.Sections); i++ {
		if err := f.Sections[i].Err(); err != nil {
			return err
		}
	}
	return nil
}

// Prog returns the first program header of a type.
func (f *File) Prog(kind elf.ProgType) (elf.ProgHeader, bool) {
	for _, p := range f.Progs {
		if p.Type == kind {
			return p, true
		}
	}
	return elf.ProgHeader{}, false
}

// Address turns the file offset of code into its address. Segments can share
// a page of the file (lld, mold), but never a byte, so the offset alone decides.
func (f *File) Address(offset uint64) (uint64, bool) {
	for i := range f.Progs {
		if p := &f.Progs[i]; p.Type == elf.PT_LOAD && offset-p.Off < p.Filesz {
			return p.Vaddr + (offset - p.Off), true
		}
	}
	return 0, false
}

// Offset is the inverse of Address.
func (f *File) Offset(addr uint64) (uint64, bool) {
	if p := f.Load(addr); p != nil {
		return p.Off + (addr - p.Vaddr), true
	}
	return 0, false
}

// Load returns the header of the segment that loads addr from the file, or nil.
func (f *File) Load(addr uint64) *elf.ProgHeader {
	for i := range f.Progs {
		if p := &f.Progs[i]; p.Type == elf.PT_LOAD && addr-p.Vaddr < p.Filesz {
			return p
		}
	}
	return nil
}

// IsCode reports whether addr is in a section of code. Older linkers put constants in the same segment.
func (f *File) IsCode(addr uint64) bool {
	return len(f.Sections) == 0 || slices.ContainsFunc(f.Sections, func(s *Section) bool {
		return s.Flags&elf.SHF_EXECINSTR != 0 && addr-s.Addr < s.Size
	})
}

// From returns the loaded bytes from addr to the end of its segment, or nil.
func (f *File) From(addr uint64) []byte {
	if p := f.Load(addr); p != nil && !f.debugOnly {
		return f.slice(p.Off+(addr-p.Vaddr), p.Filesz-(addr-p.Vaddr))
	}
	return nil
}

// Dynamic returns the value of a tag in the dynamic section, or 0.
func (f *File) Dynamic(tag elf.DynTag) uint64 {
	for c := cursor.New(f.Section(".dynamic").Data()); c.Len() > 0; {
		if found, value := c.Uint(f.WordSize), c.Uint(f.WordSize); found == uint64(tag) {
			return value
		}
	}
	return 0
}

// DebugLink returns the file name and CRC-32 in .gnu_debuglink, or "".
func (f *File) DebugLink() (name string, crc uint32) {
	c := cursor.New(f.Section(".gnu_debuglink").Data())
	name = string(c.CString())
	c.Skip(uint64(-c.Pos() & 3))
	if crc = c.U32(); !c.OK() || strings.ContainsAny(name, `/\`) {
		return "", 0
	}
	return name, crc
}

// slice returns a range of the file, or nil if the file does not hold all of it.
func (f *File) slice(offset, size uint64) []byte {
	c := cursor.At(f.data, offset)
	return c.Bytes(size)
}

func (f *File) findBuildID() []byte {
	for _, s := range f.Sections {
		if s.Type == elf.SHT_NOTE {
			if id := NoteBuildID(s.Data()); id != nil {
				return id
			}
		}
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_NOTE {
			if id := NoteBuildID(f.slice(p.Off, p.Filesz)); id != nil {
				return id
			}
		}
	}
	return nil
}

// NoteBuildID returns the GNU build id among some ELF notes, or nil.
func NoteBuildID(notes []byte) []byte {
	const gnuBuildID = 3
	return findNote(notes, "GNU\x00", gnuBuildID)
}

// LinuxVersion returns the version of the kernel that a vDSO is of, with a byte for each number.
func (f *File) LinuxVersion() (uint32, bool) {
	p, _ := f.Prog(elf.PT_NOTE)
	c := cursor.New(findNote(f.slice(p.Off, p.Filesz), "Linux\x00", 0))
	version := c.U32()
	return version, c.OK()
}

func findNote(notes []byte, owner string, wanted uint32) []byte {
	for c := cursor.New(notes); c.Len() > 0; {
		nameSize, size, kind := uint64(c.U32()), uint64(c.U32()), c.U32()
		name := c.Bytes(nameSize)
		c.Skip(-nameSize & 3)
		body := c.Bytes(size)
		if kind == wanted && string(name) == owner && len(body) > 0 {
			return body
		}
		c.Skip(-size & 3)
	}
	return nil
}
