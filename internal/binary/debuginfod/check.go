package debuginfod

import (
	"cmp"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

var errDamaged = errors.New("an ELF file that is damaged or cut short")

// A request names a file.
type request struct {
	id   string // the build id, in hexadecimal
	kind Kind
}

// check says why the file at path is not the whole of the one requested. The error
// is an *fs.PathError if the file could not be read, which says nothing against it.
func (r request) check(path string) error {
	var err error
	fault := work.Guard(func() {
		var f *elffile.File
		f, err = elffile.Open(path)
		if err == nil {
			defer f.Close()
			err = r.checkContents(f)
		} else if !errors.As(err, new(*fs.PathError)) {
			err = errDamaged
		}
	})
	return cmp.Or(fault, err)
}

func (r request) checkContents(f *elffile.File) error {
	if hex.EncodeToString(f.BuildID) != r.id {
		return fmt.Errorf("a file whose build id is not %s", r.id)
	}
	if f.Err() != nil {
		return errDamaged
	}
	if r.kind == DebugInfo {
		if !slices.ContainsFunc(f.Sections, func(s *elffile.Section) bool {
			return s.Type == elf.SHT_SYMTAB || strings.HasPrefix(s.Name, ".debug_")
		}) {
			return errors.New("a debug file with neither symbols nor debug information")
		}
		return nil
	}
	if slices.ContainsFunc(f.Sections, func(s *elffile.Section) bool { return s.Name == ".text" && s.Type == elf.SHT_NOBITS }) {
		return errors.New("an executable with no code")
	}
	for _, p := range f.Progs { // it need not have sections
		if p.Filesz > 0 && p.Off+p.Filesz > uint64(len(f.Bytes())) {
			return errDamaged
		}
	}
	return nil
}
