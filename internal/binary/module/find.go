package module

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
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
	return inRoot(s.search.SymFS, name)
}

// inRoot is under for another machine's or a container's root, in which an absolute link starts from that root.
func inRoot(root, name string) string {
	absolute, _ := filepath.Abs(root) // SecureJoin refuses a root with ".." in it
	path, err := securejoin.SecureJoin(absolute, filepath.FromSlash(name))
	if err != nil {
		return under(root, name) // a loop of links, which opening it will report
	}
	return filepath.Join(root, strings.TrimPrefix(path, absolute))
}

// alsoInSymFS yields each path, and before one under --symfs, where its links lead in there.
// It is for files that are known by an id, so that a link to this machine's own can do no harm.
func (s *Set) alsoInSymFS(paths iter.Seq[string]) iter.Seq[string] {
	if s.search.SymFS == "" {
		return paths
	}
	return func(yield func(string) bool) {
		for path := range paths {
			name, err := filepath.Rel(s.search.SymFS, path)
			if err == nil && filepath.IsLocal(name) && !yield(s.recorded(name)) || !yield(path) {
				return
			}
		}
	}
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
	previous := ""
	for path := range paths {
		if path == previous {
			continue
		}
		previous = path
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
		if m.hasIDOfAnother() {
			m.ids = nil
		}
		f = m.first(m.binaryPaths, m.checkBinary)
	}
	switch {
	case f != nil && m.Kind == File:
		m.binary = m.sharedBinary(f)
	case f != nil:
		m.binary = newBinary(m, f)
	}
}

// sharedBinary reads a file once, however many recordings and inodes led to it.
func (m *Module) sharedBinary(f *elffile.File) *Binary {
	// It gets a module of its own to keep its notes, since any of those that use it may yet be refused.
	owner := &Module{Kind: File, Path: m.Path, rec: m.rec}
	owner.once.Do(owner.recognise)
	b, s, paths := newBinary(owner, f), m.rec.set, [2]string{m.Path, f.Path}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.binaries[paths]; known != nil && isSameVersion(known.File.Info, f.Info) {
		f.Close()
		return known
	}
	s.binaries[paths] = b
	return b
}

func isSameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}

func (m *Module) binaryPaths(yield func(string) bool) {
	s, local := m.rec.set, m.rec.isLocal()
	if !yield(s.recorded(m.Path)) {
		return
	}
	if len(m.ids) > 0 && s.search.SymFS != "" && !yield(under(s.search.SymFS, m.Path)) {
		return // a tree of links to this machine's files
	}
	if local { // a process that still runs shows its own root, as in a container, and its program even if deleted
		if proc := fmt.Sprintf("/proc/%d/", m.pid); !each(yield, inRoot(proc+"root", m.Path)) ||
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
