package module

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"time"

	"github.com/perfunwind/perfunwind/internal/elffile"
)

// sameID compares a file's build id with a recorded one, which perf cuts or pads to 20 bytes.
func sameID(file, recorded []byte) bool {
	const size = 20
	trim := func(id []byte) []byte { return bytes.TrimRight(id[:min(len(id), size)], "\x00") }
	return len(file) > 0 && bytes.Equal(trim(file), trim(recorded))
}

func (m *Module) checkID(f *elffile.File) error {
	for _, id := range m.ids {
		if sameID(f.BuildID, id) {
			return nil
		}
	}
	if f.BuildID == nil {
		return fmt.Errorf("it has no build id, but %x was recorded", m.ids[0])
	}
	return fmt.Errorf("its build id is %x, but %x was recorded", f.BuildID, m.ids[0])
}

// checkBinary says why a file cannot be the one that was mapped, and notes it if nothing shows that it is.
func (m *Module) checkBinary(f *elffile.File) error {
	r, hasID := m.rec, len(m.ids) > 0
	if hasID {
		if err := m.checkID(f); err != nil {
			return err
		}
	}
	if f.Section(".text") == nil && f.Section(".debug_info") != nil {
		return errSkip // a debug file has no code
	}
	if m.IsJIT() {
		return nil // "perf inject" wrote it after the recording, and made up its mapping
	}
	identity := unknownFile
	if r.set.search.SymFS == "" && !r.isForeign() {
		identity = compareInode(f.Path, m.inode, m.generation)
		if !hasID && !r.written.IsZero() && f.Info.ModTime().After(r.written) {
			return errors.New("it has changed since the recording, which has no build id for it")
		}
	}
	if !hasID && identity == otherFile && r.isLocal() {
		return errors.New("it is not the file that was recorded: the inode differs")
	}
	// A mapping can be a part of a segment, but only a file that is known otherwise gets that benefit.
	if exact, within := m.layout(f); !within || !exact && len(m.ids) != 1 && identity != sameFile {
		return errors.New("its code is not laid out as recorded")
	}
	// A file that was written while perf ran can have held other code when it was mapped.
	if identity == sameFile && r.ranAt(f.Info.ModTime()) || identity != sameFile && !hasID {
		m.Note(Unverified, f.Path)
	}
	return nil
}

// An identity is what an inode number says of a file.
type identity uint8

const (
	unknownFile identity = iota
	sameFile
	otherFile
)

// ranAt reports whether a time is known to fall between the recording's first sample and its end.
func (r *Recording) ranAt(t time.Time) bool {
	began := r.written.Add(-time.Duration(r.reader.LastSample - r.reader.FirstSample))
	return t.After(began) && !t.After(r.written)
}

// hasIDOfAnother reports whether the header's build id is not that of the mapped
// file. perf reads ids by path when it ends. By then the file may have been replaced,
// or its container may be gone, and perf reads the host's file of the same name.
func (m *Module) hasIDOfAnother() bool {
	r := m.rec
	if len(m.ids) != 1 || !r.isLocal() || !r.isOfThisBoot() || compareInode(m.Path, m.inode, m.generation) != otherFile {
		return false
	}
	f, err := elffile.Open(m.Path)
	if err != nil {
		return false
	}
	defer f.Close()
	// A file that came later is the same build, installed again.
	return m.checkID(f) == nil && !placed(f.Info).After(r.written)
}

// layout compares the module's first mapping with a file's code segments: whether it
// is one of them or the file's whole span, as a loader maps it, and whether it can be a part.
func (m *Module) layout(f *elffile.File) (exact, within bool) {
	var span uint64
	first, _ := f.Prog(elf.PT_LOAD)
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD {
			span = max(span, p.Vaddr+p.Memsz-first.Vaddr+first.Off)
		}
	}
	for _, page := range []uint64{4 << 10, 16 << 10, 64 << 10} {
		up := func(n uint64) uint64 { return (n + page - 1) &^ (page - 1) }
		exact = exact || m.offset == 0 && m.length == up(span)
		for _, p := range f.Progs {
			start := p.Off &^ (page - 1)
			exact = exact || p.Type == elf.PT_LOAD && m.offset == start && m.length == up(p.Off+p.Filesz)-start
		}
	}
	const largestPage = 2 << 20
	return exact, exact || m.offset < uint64(len(f.Bytes())) && m.length <= span+largestPage
}
