package spin

import (
	"path/filepath"
	"testing"

	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/object"
)

// Binary reads a file that has no companions. Any damage in it fails the test.
func Binary(t testing.TB, path string) *object.Binary {
	t.Helper()
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return object.New(f, alone{t, filepath.Base(path)})
}

type alone struct {
	t    testing.TB
	name string
}

func (a alone) MappedName() string                          { return a.name }
func (alone) DebugFile() *elffile.File                      { return nil }
func (alone) Companions(*elffile.File) dwarfinfo.Companions { return dwarfinfo.Companions{} }
func (a alone) Damaged(detail string)                       { a.t.Error(detail) }
