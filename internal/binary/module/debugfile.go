package module

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"path/filepath"
	"slices"

	"github.com/ulikunitz/xz"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

const systemDebugDir = "/usr/lib/debug"

// debugDirs returns the trees that hold debug files by build id and by path.
func (s *Set) debugDirs() []string {
	return slices.Compact(append(slices.Clone(s.search.DebugDirs), s.recorded(systemDebugDir), systemDebugDir))
}

// debugByID yields the local paths of the debug file with a build id.
func (s *Set) debugByID(id []byte, yield func(string) bool) bool {
	if len(id) < 2 {
		return true
	}
	for _, dir := range s.debugDirs() {
		if !yield(byID(dir, id) + ".debug") {
			return false
		}
	}
	return each(yield, s.cached(id, "debug")...)
}

// beside returns where a file that belongs with the binary may lie, given its base name.
func (b *Binary) beside(name string) []string {
	m, s := b.module, b.module.rec.set
	var paths []string
	for _, dir := range []string{filepath.Dir(b.File.Path), s.recorded(path.Dir(m.Path))} {
		paths = append(paths, under(dir, name), under(dir, path.Join(".debug", name)))
	}
	for _, dir := range s.debugDirs() {
		paths = append(paths, under(dir, path.Join(path.Dir(m.Path), name)), under(dir, name))
	}
	return paths
}

func (b *Binary) findDebugFile() *elffile.File {
	f, s := b.File, b.module.rec.set
	if f.Section(".debug_info") != nil || b.module.IsJIT() {
		return nil
	}
	link, crc := f.DebugLink()
	paths := func(yield func(string) bool) {
		_ = s.debugByID(f.BuildID, yield) &&
			(link == "" || each(yield, b.beside(link)...)) &&
			(f.BuildID == nil || each(yield, b.beside(b.module.Name()+".debug")...) && each(yield, b.beside(b.module.Name())...) &&
				s.fetch(f.BuildID, debuginfod.DebugInfo, yield))
	}
	return b.module.first(s.alsoInSymFS(paths), func(debug *elffile.File) error {
		switch {
		case debug.Section(".debug_info") == nil && (debug.Section(".symtab") == nil || f.Section(".symtab") != nil):
			return errSkip
		case f.BuildID != nil && !bytes.Equal(debug.BuildID, f.BuildID):
			return errors.New("it is the debug file of another build")
		case f.BuildID == nil && crc32.ChecksumIEEE(debug.Bytes()) != crc:
			return errors.New("its checksum is not the one in .gnu_debuglink")
		}
		return nil
	})
}

func (b *Binary) loadDWARF() *dwarfinfo.Data {
	f := b.File
	if debug := b.DebugFile(); debug != nil {
		f = debug
	}
	m, s := b.module, b.module.rec.set
	anyOf := func(paths []string) *elffile.File { // dwarfinfo compares the ids of split units
		return m.first(s.alsoInSymFS(slices.Values(paths)), func(*elffile.File) error { return nil })
	}
	return dwarfinfo.New(f, dwarfinfo.Companions{
		Alt: func(name string, id []byte) *elffile.File {
			paths := func(yield func(string) bool) {
				relative := filepath.Join(filepath.Dir(f.Path), filepath.FromSlash(name))
				if real, err := filepath.EvalSymlinks(f.Path); err == nil {
					relative = filepath.Join(filepath.Dir(real), filepath.FromSlash(name))
				}
				_ = each(yield, s.recorded(name), name, relative) && each(yield, b.beside(path.Base(name))...) &&
					s.debugByID(id, yield) && (id == nil || s.fetch(id, debuginfod.DebugInfo, yield))
			}
			return m.first(s.alsoInSymFS(paths), func(alt *elffile.File) error {
				if id != nil && alt.BuildID != nil && !bytes.Equal(alt.BuildID, id) {
					return errors.New("it is the alternate debug file of another build")
				}
				return nil
			})
		},
		DWO: func(dir, name string) *elffile.File {
			if !path.IsAbs(name) {
				name = path.Join(dir, name)
			}
			return anyOf(append([]string{s.recorded(name)}, b.beside(path.Base(name))...))
		},
		DWP: func() *elffile.File { return anyOf(b.beside(m.Name() + ".dwp")) },
	})
}

// maxMiniDebugInfo is several times the symbol table of the largest programs.
const maxMiniDebugInfo = 512 << 20

// miniDebugInfo returns the compressed symbol table that Fedora and Android leave in stripped files, or nil.
func (b *Binary) miniDebugInfo() *elffile.File {
	s := b.File.Section(".gnu_debugdata")
	if s == nil {
		return nil
	}
	var image []byte
	var f *elffile.File
	plain, err := xz.NewReader(bytes.NewReader(s.Data()))
	if err == nil {
		image, err = io.ReadAll(io.LimitReader(plain, maxMiniDebugInfo))
	}
	if err == nil {
		f, err = elffile.Parse(image)
	}
	if err != nil {
		b.module.Note(Damaged, fmt.Sprintf(".gnu_debugdata: %v", err))
	}
	return f
}
