package find

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
)

// A jitHold keeps the files of a live stream's process in reach. Its names are read when the stream
// ends, by when its container may have stopped and its files may have been deleted.
type jitHold struct {
	mu      sync.Mutex
	folders map[string]jitPlace // by the name that a file has outside the container
	files   map[string]jitPlace
}

// places returns where a file is held.
func (h *jitHold) places(name string) []jitPlace {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc([]jitPlace{h.folders[name], h.files[name]}, func(p jitPlace) bool { return p.path == "" })
}

// holdFolders opens the folders in which a process in a container has its files, or may yet write them.
func (j *JIT) holdFolders() {
	r, p := j.rec, j.process
	proc := procDir(p.PID)
	if !r.isStream() || !r.isLocal() || isSameFile(proc+"/ns/pid", "/proc/self/ns/pid") && isSameFile(proc+"/root/tmp", "/tmp") && j.dumpPath == "" {
		return
	}
	now := r.running(p)
	if !now.same {
		return
	}
	pid := path.Base(proc)
	p.held.holdFolder(r.finder, proc, mapPath(pid), mapPath(cmp.Or(now.innerPID, pid)))
	if j.dumpPath != "" {
		p.held.holdFolder(r.finder, proc, j.dumpPath, j.dumpPath)
	}
}

// holdFolder holds the folder itself, and not the root: mounts come apart when their namespace ends.
func (h *jitHold) holdFolder(f *Finder, proc, name, inside string) {
	folder := under(proc+"/root", path.Dir(inside))
	if name == inside && isSameFile(folder, path.Dir(name)) || !f.mayKeep() {
		return
	}
	dir, err := os.Open(folder + "/.") // which opens nothing but a folder
	if err != nil {
		return
	}
	f.keep(dir)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.folders == nil {
		h.folders = map[string]jitPlace{}
	}
	h.folders[name] = jitPlace{descriptorPath(dir), path.Base(inside), true}
}

// holdFile keeps a file that a search has accepted.
func (h *jitHold) holdFile(f *Finder, name string, place jitPlace, accepted fs.FileInfo) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, held := h.files[name]; held || !f.mayKeep() {
		return
	}
	file, err := openRegular(place.String())
	if err != nil {
		return
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, accepted) {
		_ = file.Close()
		return
	}
	f.keep(file)
	if h.files == nil {
		h.files = map[string]jitPlace{}
	}
	h.files[name] = jitPlace{"", descriptorPath(file), place.original}
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
