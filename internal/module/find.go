package module

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"github.com/perfunwind/perfunwind/internal/debuginfod"
	"github.com/perfunwind/perfunwind/internal/elffile"
)

// under joins a path from a recording or a binary to a folder, which it cannot leave.
func under(dir, name string) string {
	return filepath.Join(dir, filepath.FromSlash(path.Clean("/"+name)))
}

// recorded returns where a path of the recorded machine is on this one.
func (s *Set) recorded(name string) string {
	if s.search.SymFS == "" {
		return name
	}
	return under(s.search.SymFS, name)
}

// byID returns the path of a build id in a tree like /usr/lib/debug or perf's cache.
func byID(dir string, id []byte) string {
	text := hex.EncodeToString(id)
	return filepath.Join(dir, ".build-id", text[:2], text[2:])
}

// cached returns the paths that a file of perf's cache can have.
// In old caches the link leads to the file itself, and ids shorter than 20 bytes may be padded.
func (s *Set) cached(id []byte, name string) []string {
	if s.search.BuildIDDir == "" {
		return nil
	}
	link := byID(s.search.BuildIDDir, id)
	paths := []string{filepath.Join(link, name), link}
	for _, size := range []int{16, 8} {
		if len(id) > size && sameID(id[:size], id) {
			paths = append(paths, filepath.Join(byID(s.search.BuildIDDir, id[:size]), name))
		}
	}
	return paths
}

// sameID compares a file's build id with a recorded one, which perf cuts or pads to 20 bytes.
func sameID(file, recorded []byte) bool {
	const size = 20
	trim := func(id []byte) []byte { return bytes.TrimRight(id[:min(len(id), size)], "\x00") }
	return len(file) > 0 && bytes.Equal(trim(file), trim(recorded))
}

// fetch yields the path of a file from debuginfod, if it has one.
func (s *Set) fetch(id []byte, kind debuginfod.Kind, yield func(string) bool) bool {
	if s.search.Debuginfod == nil {
		return true
	}
	path, err := s.search.Debuginfod.Fetch(s.ctx, id, kind)
	return err != nil || yield(path)
}

// first opens the first of paths that check accepts, and notes why it passed over others that exist.
func (m *Module) first(paths iter.Seq[string], check func(*elffile.File) error) *elffile.File {
	for path := range paths {
		f, err := elffile.Open(path)
		if err == nil {
			if err = check(f); err == nil {
				m.rec.set.onClose(f.Close)
				return f
			}
			f.Close()
			err = fmt.Errorf("%s: %w", path, err)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, errSkip) && !isCacheLink(path) {
			m.Note(Rejected, err.Error())
		}
	}
	return nil
}

// errSkip passes over a file that is not wrong, only not what is wanted.
var errSkip = errors.New("not the file wanted")

// isCacheLink reports whether a path is an entry of perf's cache, which is usually a folder.
func isCacheLink(path string) bool {
	return filepath.Base(filepath.Dir(filepath.Dir(path))) == ".build-id" && filepath.Ext(path) == ""
}

func each(yield func(string) bool, paths ...string) bool {
	for _, path := range paths {
		if !yield(path) {
			return false
		}
	}
	return true
}

func (m *Module) openBinary() {
	var f *elffile.File
	switch m.Kind {
	case VDSO:
		f = m.findVDSO()
	case Kernel:
		f = m.findVmlinux()
	default:
		f = m.first(m.binaryPaths, m.checkBinary)
	}
	if f != nil {
		m.binary = newBinary(m, f)
	}
}

func (m *Module) binaryPaths(yield func(string) bool) {
	s, local := m.rec.set, m.rec.isLocal()
	if !yield(s.recorded(m.Path)) {
		return
	}
	if local { // a process that still runs shows its own root, as in a container, and its program even if deleted
		if proc := fmt.Sprintf("/proc/%d/", m.pid); !each(yield, under(proc+"root", m.Path)) ||
			linksTo(proc+"exe", m.Path) && !yield(proc+"exe") {
			return
		}
	}
	for _, id := range m.ids {
		if !each(yield, s.cached(id, "elf")...) {
			return
		}
	}
	// Elsewhere, only the build id shows that a file of the same name is the one.
	for _, dir := range s.search.DebugDirs {
		if len(m.ids) > 0 && !each(yield, under(dir, m.Path), under(dir, m.Name())) {
			return
		}
	}
	if m.IsJIT() && m.rec.dir != "" && !yield(under(m.rec.dir, m.Name())) {
		return
	}
	for _, id := range m.ids {
		if !s.fetch(id, debuginfod.Executable, yield) {
			return
		}
	}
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

func (m *Module) checkBinary(f *elffile.File) error {
	if len(m.ids) > 0 {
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
	// An id in the header belongs to a path, which need not have held one file all along.
	exact, within := m.layout(f)
	if !within || !exact && (len(m.ids) > 1 || len(m.ids) == 0 && m.rec.isForeign()) {
		return errors.New("its code is not laid out as recorded")
	}
	if len(m.ids) > 0 {
		if m.replacedWhileRecording() {
			return errors.New("the file was replaced while perf ran, so the recorded build id is that of another")
		}
		return nil
	}
	if m.rec.set.search.SymFS == "" && !m.rec.isForeign() {
		same, known := sameInode(f.Path, f.Info, m.inode, m.generation)
		switch written := m.rec.written; {
		case !written.IsZero() && f.Info.ModTime().After(written):
			return errors.New("it has changed since the recording, which has no build id for it")
		case known && same:
			return nil
		case known && m.rec.isLocal():
			return errors.New("it is not the file that was recorded: the inode differs")
		}
	}
	m.Note(Unverified, f.Path)
	return nil
}

// replacedWhileRecording reports whether the module's path came to hold another
// file before perf finished and read the build ids for its header.
func (m *Module) replacedWhileRecording() bool {
	r := m.rec
	if m.inode == 0 || !r.isLocal() {
		return false
	}
	began := r.written.Add(-time.Duration(r.reader.LastSample-r.reader.FirstSample) - time.Second)
	info, err := os.Stat(m.Path)
	if err != nil || info.ModTime().Before(began) || info.ModTime().After(r.written) {
		return false
	}
	same, known := sameInode(m.Path, info, m.inode, m.generation)
	return known && !same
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
