package module

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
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

// A standing is how far build ids and inodes show that a file is the one that ran.
type standing uint8

const (
	proved   standing = iota
	probable          // it has the header's id, and nothing speaks against that
	// unlessAlone is probable if no other process came later, and else doubtful: see history's touched.
	unlessAlone
	doubtful // only the samples can tell
)

// checkBinary says why a file cannot be the one that was mapped, or else sets its standing.
func (m *Module) checkBinary(f *elffile.File) error {
	hasID := len(m.ids) > 0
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
	h := m.historyOf(f.Path)
	switch {
	case m.idMapped:
	case h == rewritten:
		return errors.New("it was written over after it was mapped")
	case hasID:
	case h == rewrittenLater:
		return errors.New("it has changed since the recording, which has no build id for it")
	case h >= otherFile && m.rec.isLocal():
		return errors.New("it is not the file that was recorded: the inode differs")
	}
	// A mapping can be a part of a segment, but only a file that is known otherwise gets that benefit.
	if exact, within := m.layout(f); !within || !exact && len(m.ids) != 1 && !h.isMappedFile() {
		return errors.New("its code is not laid out as recorded")
	}
	m.standing = m.standingOf(h)
	return nil
}

func (m *Module) standingOf(h history) standing {
	if !m.idMapped && len(m.ids) == 1 && !h.isMappedFile() {
		h = cmp.Or(m.cachedHistory(), h)
	}
	switch {
	case m.idMapped, h == untouched:
		return proved
	case h == touched && len(m.ids) == 1:
		return unlessAlone
	case len(m.ids) != 1, m.rec.isLocal() && h != unknownFile && !m.IsSystem():
		return doubtful
	}
	return probable
}

// cachedHistory returns the history of perf's own link to the file, if that is the mapped one.
func (m *Module) cachedHistory() history {
	for _, path := range m.rec.set.cached(m.ids[0], "elf") {
		if h := m.historyOf(path); h.isMappedFile() {
			return h
		}
	}
	return unknownFile
}

// hasIDOfAnother reports whether the header's build id is not that of the mapped code. perf reads
// ids by path when it ends. By then the file may have been written over or replaced, or its container
// may be gone, and perf reads the host's file of the same name.
func (m *Module) hasIDOfAnother() bool {
	if m.idMapped || len(m.ids) != 1 || m.IsJIT() {
		return false
	}
	cached, h := m.cachedHistory(), m.historyOf(m.Path)
	if cached == rewritten || h == rewritten {
		return true
	}
	if cached != unknownFile || h != otherAtEnd {
		return false
	}
	f, err := elffile.Open(m.Path)
	if err != nil {
		return false
	}
	defer f.Close()
	return m.checkID(f) == nil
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
