package find

import (
	"bytes"
	"errors"
	"hash/crc32"
	"iter"
	"path"
	"path/filepath"
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

const systemDebugDir = "/usr/lib/debug"

// debugDirs returns the trees that hold debug files by build id and by path.
func (f *Finder) debugDirs() []string {
	return slices.Compact(append(slices.Clone(f.search.DebugDirs), f.recorded(systemDebugDir), systemDebugDir))
}

// debugByID returns the local paths of the debug file with a build id.
func (f *Finder) debugByID(id []byte) []string {
	if len(id) < 2 {
		return nil
	}
	var paths []string
	for _, dir := range f.debugDirs() {
		paths = append(paths, byID(dir, id)+".debug")
	}
	return append(paths, f.cached(id, "debug")...)
}

// companions finds the files that belong with a binary. It is an object.Source.
type companions struct {
	finder     *Finder
	notes      *Notes
	file       *elffile.File
	path, name string // as recorded
	mapped     bool   // it is neither a kernel nor a vDSO
}

func (c *companions) MappedName() string {
	if !c.mapped {
		return ""
	}
	return c.name
}

func (c *companions) Damaged(detail string) { c.notes.Add(Damaged, detail) }

func (c *companions) first(paths iter.Seq[string], check func(*elffile.File) error) *elffile.File {
	return c.finder.first(c.finder.alsoInSymFS(paths), c.notes, check)
}

// beside returns where a file that belongs with the binary may lie, given its base name.
func (c *companions) beside(name string) []string {
	var paths []string
	for _, dir := range []string{filepath.Dir(c.file.Path), c.finder.recorded(path.Dir(c.path))} {
		paths = append(paths, under(dir, name), under(dir, path.Join(".debug", name)))
	}
	for _, dir := range c.finder.debugDirs() {
		paths = append(paths, under(dir, path.Join(path.Dir(c.path), name)), under(dir, name))
	}
	return paths
}

func (c *companions) DebugFile() *elffile.File {
	if c.file.Section(".debug_info") != nil || IsInjected(c.path) {
		return nil
	}
	id := c.file.BuildID
	link, crc := c.file.DebugLink()
	paths := c.finder.debugByID(id)
	if link != "" {
		paths = append(paths, c.beside(link)...)
	}
	if id != nil {
		paths = slices.Concat(paths, c.beside(c.name+".debug"), c.beside(c.name))
	}
	return c.first(c.finder.thenFetched(paths, debuginfod.DebugInfo, id), func(debug *elffile.File) error {
		addsSymbols := debug.Section(".symtab") != nil && c.file.Section(".symtab") == nil
		switch {
		case debug.Section(".debug_info") == nil && !addsSymbols:
			return errSkip
		case id != nil && !bytes.Equal(debug.BuildID, id):
			return errors.New("it is the debug file of another build")
		case id == nil && crc32.ChecksumIEEE(debug.Bytes()) != crc:
			return errors.New("its checksum is not the one in .gnu_debuglink")
		}
		return nil
	})
}

func (c *companions) Companions(debug *elffile.File) dwarfinfo.Companions {
	return dwarfinfo.Companions{
		Alt: func(name string, id []byte) *elffile.File { return c.alternate(debug, name, id) },
		DWO: c.dwo,
		DWP: func() *elffile.File { return c.anyOf(c.beside(c.name + ".dwp")) },
	}
}

// alternate finds the file into which dwz moved what several debug files share.
func (c *companions) alternate(debug *elffile.File, name string, id []byte) *elffile.File {
	from, err := filepath.EvalSymlinks(debug.Path)
	if err != nil {
		from = debug.Path
	}
	named := []string{c.finder.recorded(name), name, filepath.Join(filepath.Dir(from), filepath.FromSlash(name))}
	paths := slices.Concat(named, c.beside(path.Base(name)), c.finder.debugByID(id))
	return c.first(c.finder.thenFetched(paths, debuginfod.DebugInfo, id), func(alt *elffile.File) error {
		if id != nil && alt.BuildID != nil && !bytes.Equal(alt.BuildID, id) {
			return errors.New("it is the alternate debug file of another build")
		}
		return nil
	})
}

func (c *companions) dwo(dir, name string) *elffile.File {
	if !path.IsAbs(name) {
		name = path.Join(dir, name)
	}
	return c.anyOf(append([]string{c.finder.recorded(name)}, c.beside(path.Base(name))...))
}

// anyOf opens a file of split units, whose ids dwarfinfo compares.
func (c *companions) anyOf(paths []string) *elffile.File {
	return c.first(slices.Values(paths), func(*elffile.File) error { return nil })
}
