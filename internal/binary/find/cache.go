package find

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// DefaultCache returns the folder in which perf keeps its build-id cache, or "".
func DefaultCache() string {
	if dir := os.Getenv("PERF_BUILDID_DIR"); dir != "" {
		return dir
	}
	configs, standard := []string{"/etc/perfconfig"}, ""
	if home, err := os.UserHomeDir(); err == nil {
		configs = append(configs, filepath.Join(home, ".perfconfig"))
		standard = filepath.Join(home, ".debug")
	}
	if only := os.Getenv("PERF_CONFIG"); only != "" {
		configs = []string{only}
	}
	dir := ""
	for _, path := range configs {
		text, _ := os.ReadFile(path)
		dir = cmp.Or(configuredCache(string(text)), dir)
	}
	return cmp.Or(dir, standard)
}

// configuredCache returns buildid.dir in a configuration of perf's, or "".
func configuredCache(config string) (dir string) {
	section := ""
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		if rest, ok := strings.CutPrefix(line, "["); ok {
			section, line, _ = strings.Cut(rest, "]")
		}
		key, value, _ := strings.Cut(line, "=")
		if !strings.EqualFold(section+"."+strings.TrimSpace(key), "buildid.dir") {
			continue
		}
		if quoted, ok := strings.CutPrefix(strings.TrimSpace(value), `"`); ok {
			dir, _, _ = strings.Cut(quoted, `"`)
		} else {
			dir = strings.TrimSpace(value[:strings.IndexAny(value+"#", "#;")])
		}
	}
	return dir
}

// caches returns the folders of perf's caches. Under --symfs, perf has one there.
func (f *Finder) caches() (dirs []string) {
	if f.search.BuildIDDir != "" {
		dirs = append(dirs, f.search.BuildIDDir)
	}
	if f.search.SymFS != "" {
		dirs = append(dirs, filepath.Join(f.search.SymFS, ".debug"))
	}
	return dirs
}

// cached returns the paths that a file of perf's cache can have.
// In old caches the link leads to the file itself, and ids shorter than 20 bytes may be padded.
func (f *Finder) cached(id []byte, name string) (paths []string) {
	for _, dir := range f.caches() {
		link := byID(dir, id)
		paths = append(paths, filepath.Join(link, name), link)
		for _, size := range []int{16, 8} {
			if len(id) > size && sameID(id[:size], id) {
				paths = append(paths, filepath.Join(byID(dir, id[:size]), name))
			}
		}
	}
	return paths
}

// cachedIDs returns the folders, one for each build id, that a cache has for a recorded path.
func cachedIDs(cache, path string) (dirs []string) {
	entries, _ := os.ReadDir(filepath.Join(cache, path))
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(cache, path, entry.Name()))
	}
	return dirs
}
