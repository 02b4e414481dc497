package find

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
func (f *Finder) recorded(name string) string {
	if f.search.SymFS == "" {
		return name
	}
	return inRoot(f.search.SymFS, name)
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
func (f *Finder) alsoInSymFS(paths iter.Seq[string]) iter.Seq[string] {
	if f.search.SymFS == "" {
		return paths
	}
	return func(yield func(string) bool) {
		for path := range paths {
			name, err := filepath.Rel(f.search.SymFS, path)
			if err == nil && filepath.IsLocal(name) && !yield(f.recorded(name)) {
				return
			}
			if !yield(path) {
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

// thenFetched yields local paths, and only if none is taken, what debuginfod has for the ids.
func (f *Finder) thenFetched(local []string, kind debuginfod.Kind, ids ...[]byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, path := range local {
			if !yield(path) {
				return
			}
		}
		for _, id := range ids {
			path, err := f.search.Debuginfod.Fetch(f.ctx, id, kind)
			if err == nil && !yield(path) {
				return
			}
		}
	}
}

// first opens the first of paths that check accepts, and notes why it passed over others that exist.
func (f *Finder) first(paths iter.Seq[string], notes *Notes, check func(*elffile.File) error) *elffile.File {
	return f.firstWith(member{}, paths, notes, check)
}

// firstWith is first for a member of the files at paths.
func (f *Finder) firstWith(in member, paths iter.Seq[string], notes *Notes, check func(*elffile.File) error) *elffile.File {
	previous := ""
	for path := range paths {
		if path == previous {
			continue
		}
		previous = path
		file, err := openChecked(in, path, check)
		if err == nil {
			f.onClose(file.Close)
			return file
		}
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if !absent && !errors.Is(err, errSkip) && !isCacheLink(path) {
			notes.Add(Rejected, err.Error())
		}
	}
	return nil
}

func openChecked(in member, path string, check func(*elffile.File) error) (*elffile.File, error) {
	file, err := in.open(path)
	if err != nil {
		return nil, err
	}
	if err := check(file); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// errSkip passes over a file that is not wrong, only not what is wanted.
var errSkip = errors.New("not the file wanted")

// isCacheLink reports whether a path is an entry of perf's cache, which is usually a folder.
func isCacheLink(path string) bool {
	return filepath.Base(filepath.Dir(filepath.Dir(path))) == ".build-id" && filepath.Ext(path) == ""
}

// isUnchanged reports whether two looks at a path show one file with the same contents.
func isUnchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
}
