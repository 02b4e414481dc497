package find

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A member is a file that a zip stores uncompressed, so that it can be mapped from there, as Android's linker does.
type member struct {
	name         string
	offset, size uint64
}

// memberAt returns the member of a zip that a mapping is of, or zero. file is the key of the whole file.
func (r *Recording) memberAt(m *perfdata.Mmap, file FileKey) member {
	if m.Offset == 0 || strings.HasSuffix(file.path, ".so") || strings.Contains(file.path, ".so.") {
		return member{} // which spares most files a look
	}
	members, known := r.archives[file]
	if !known {
		members = r.listMembers(m, file.path)
		r.archives[file] = members
	}
	for _, in := range members {
		if m.Offset-in.offset < in.size {
			return in
		}
	}
	return member{}
}

// listMembers reads the first file that may be the mapped one. File.Open will check that it is.
func (r *Recording) listMembers(m *perfdata.Mmap, path string) []member {
	var places []string
	if r.isLocal() {
		places = append(places, mapFile(m.PID, m.Start, m.Length), under(procDir(m.PID)+"root", path))
	}
	for _, place := range append(places, r.finder.recorded(path)) {
		if view, err := mmap.Open(place); err == nil {
			defer view.Close()
			return storedMembers(view.Data)
		}
	}
	return nil
}

// storedMembers returns nil for what is not a zip.
func storedMembers(data []byte) (members []member) {
	_ = work.Guard(func() { // a file that shrinks has no more members
		if bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
			return
		}
		archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
			return
		}
		for _, f := range archive.File {
			if f.Method != zip.Store {
				continue
			}
			if offset, err := f.DataOffset(); err == nil {
				members = append(members, member{f.Name, uint64(offset), f.UncompressedSize64})
			}
		}
	})
	return members
}

// open opens the member in the zip at a path. The zero member is the whole file.
func (in member) open(path string) (*elffile.File, error) {
	if in == (member{}) {
		return elffile.Open(path)
	}
	return elffile.OpenPart(path, func(data []byte) ([]byte, error) {
		if !slices.Contains(storedMembers(data), in) || in.offset > uint64(len(data)) || in.size > uint64(len(data))-in.offset {
			return nil, fmt.Errorf("it does not have %s where that was mapped", in.name)
		}
		return data[in.offset:][:in.size], nil
	})
}
