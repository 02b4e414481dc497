package find

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/perfdata"
)

// MemfdPrefix starts the path of a file that was made by memfd_create.
const MemfdPrefix = "/memfd:"

const deletedSuffix = " (deleted)"

// MappedPath returns the path that a mapping's file has, or had.
func MappedPath(m *perfdata.Mmap) string { return strings.TrimSuffix(string(m.Path), deletedSuffix) }

func procDir(pid int32) string { return fmt.Sprintf("/proc/%d/", pid) }

// mapFile returns the link to the file of a mapping, which only root may follow.
func mapFile(pid int32, start, length uint64) string {
	return fmt.Sprintf("%smap_files/%x-%x", procDir(pid), start, start+length)
}

// linksTo reports whether a link in /proc leads to a file that has, or had, the given path.
func linksTo(link, path string) bool {
	target, err := os.Readlink(link)
	return err == nil && strings.TrimSuffix(target, deletedSuffix) == path
}

// inProcess returns where a process that still runs shows a file: under its
// own root, as in a container, and by links that outlast the file's name.
func inProcess(pid int32, path string, start, length uint64) []string {
	proc := procDir(pid)
	links := []string{proc + "exe", mapFile(pid, start, length)}
	if _, err := os.Lstat(under(proc+"root", path)); err != nil {
		descriptors, _ := filepath.Glob(proc + "fd/*")
		links = append(links, descriptors...)
	}
	links = slices.DeleteFunc(links, func(link string) bool { return !linksTo(link, path) })
	return append([]string{inRoot(proc+"root", path)}, links...)
}

// An unlinked is a file that has lost its name, and that some process still maps.
type unlinked struct {
	inode uint64
	link  string
}

// listUnlinked returns them by their paths. The process that mapped a file
// first may have ended, as a daemon's parent does, while others keep it.
func listUnlinked() map[string][]unlinked {
	files := map[string][]unlinked{}
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		var pid int32
		if _, err := fmt.Sscan(p.Name(), &pid); err != nil {
			continue
		}
		for line := range strings.Lines(readProc(pid, "maps")) {
			line, deleted := strings.CutSuffix(line, deletedSuffix+"\n")
			at := strings.IndexByte(line, '/')
			if !deleted || at < 0 {
				continue
			}
			var start, end, inode uint64
			var rights, unused string
			if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &rights, &unused, &unused, &inode); err != nil {
				continue
			}
			path := line[at:]
			known := slices.ContainsFunc(files[path], func(u unlinked) bool { return u.inode == inode })
			if !known && strings.Contains(rights, "x") {
				files[path] = append(files[path], unlinked{inode, mapFile(pid, start, end-start)})
			}
		}
	}
	return files
}

// stillMapped returns links to the files without a name that can be the mapped one.
func (f *File) stillMapped() (links []string) {
	if !f.rec.isLocal() {
		return nil
	}
	for _, u := range f.rec.finder.unlinked()[f.path] {
		if u.inode == f.inode.number || f.idMapped {
			links = append(links, u.link)
		}
	}
	return links
}

// IsLoadedMemfd reports whether a mapping of a memfd is of a binary, and not of generated code.
// A loader maps privately. A JIT uses a memfd to have a second, writable view, which takes a shared mapping.
func (r *Recording) IsLoadedMemfd(m *perfdata.Mmap, private bool) bool {
	if hasID(m) || !private || !r.isLocal() {
		return hasID(m) || private
	}
	link := mapFile(m.PID, m.Start, m.Length)
	if !linksTo(link, MappedPath(m)) {
		return true
	}
	file, err := openRegular(link)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	magic, _ := io.ReadAll(io.LimitReader(file, int64(len(elf.ELFMAG))))
	return string(magic) == elf.ELFMAG
}
