package find

import (
	"cmp"
	"debug/elf"
	"errors"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

// A standing is how far build ids and inodes show that a file is the one that ran.
type standing uint8

const (
	proved   standing = iota
	probable          // it has the header's id, and nothing speaks against that
	// unlessAlone is probable if no other process came later, and else doubtful: see history's touched.
	unlessAlone
	doubtful // only the samples can tell
)

// check says why a file cannot be the one that was mapped, or else sets its standing.
func (f *File) check(file *elffile.File) error {
	if err := f.ids.check(file); err != nil {
		return err
	}
	if file.IsDebugOnly() {
		return errSkip
	}
	if IsInjected(f.path) {
		return nil // "perf inject" wrote it after the recording, and made up its mapping
	}
	h := f.historyOf(file.Path)
	switch {
	case f.idMapped:
	case h == rewritten:
		return errors.New("it was written over after it was mapped")
	case len(f.ids) > 0:
	case h == rewrittenLater:
		return errors.New("it has changed since the recording, which has no build id for it")
	case h >= otherFile && f.rec.isLocal():
		return errors.New("it is not the file that was recorded: the inode differs")
	}
	// A mapping can be a part of a segment, but only a file that is known otherwise gets that benefit.
	if exact, within := f.layout(file); !within || !exact && len(f.ids) != 1 && !h.isMappedFile() {
		return errors.New("its code is not laid out as recorded")
	}
	f.standing = f.standingOf(h)
	return nil
}

func (f *File) standingOf(h history) standing {
	if !f.idMapped && len(f.ids) == 1 && !h.isMappedFile() {
		h = cmp.Or(f.cachedHistory(), h)
	}
	switch {
	case f.idMapped, h == untouched:
		return proved
	case h == touched && len(f.ids) == 1:
		return unlessAlone
	case len(f.ids) != 1, f.rec.isLocal() && h != unknownFile && !IsSystem(f.path):
		return doubtful
	}
	return probable
}

// cachedHistory returns the history of perf's own link to the file, if that is the mapped one.
func (f *File) cachedHistory() history {
	for _, path := range f.rec.finder.cached(f.ids[0], "elf") {
		if h := f.historyOf(path); h.isMappedFile() {
			return h
		}
	}
	return unknownFile
}

// hasIDOfAnother reports whether the header's build id is not that of the mapped code. perf reads
// ids by path when it ends. By then the file may have been written over or replaced, or its container
// may be gone, and perf reads the host's file of the same name.
func (f *File) hasIDOfAnother() bool {
	if f.idMapped || len(f.ids) != 1 || IsInjected(f.path) {
		return false
	}
	cached, h := f.cachedHistory(), f.historyOf(f.path)
	if cached == rewritten || h == rewritten {
		return true
	}
	if cached != unknownFile || h != otherAtEnd {
		return false
	}
	file, err := elffile.Open(f.path)
	if err != nil {
		return false
	}
	defer file.Close()
	return f.ids.check(file) == nil
}

// layout compares the first mapping with a file's code segments: whether it
// is one of them or the file's whole span, as a loader maps it, and whether it can be a part.
func (f *File) layout(file *elffile.File) (exact, within bool) {
	var span uint64
	first, _ := file.Prog(elf.PT_LOAD)
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD {
			span = max(span, p.Vaddr+p.Memsz-first.Vaddr+first.Off)
		}
	}
	for _, page := range elffile.PageSizes {
		up := func(n uint64) uint64 { return (n + page - 1) &^ (page - 1) }
		exact = exact || f.offset == 0 && f.length == up(span)
		for _, p := range file.Progs {
			start := p.Off &^ (page - 1)
			exact = exact || p.Type == elf.PT_LOAD && f.offset == start && f.length == up(p.Off+p.Filesz)-start
		}
	}
	const largestPage = 2 << 20
	return exact, exact || f.offset < uint64(len(file.Bytes())) && f.length <= span+largestPage
}
