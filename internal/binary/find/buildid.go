package find

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/perfdata"
)

// buildIDs has the recorded build id of some code: none, one, or several if the recording does not say which.
type buildIDs [][]byte

func hasID(m *perfdata.Mmap) bool { return len(bytes.Trim(m.BuildID, "\x00")) > 0 }

// ids returns the build id in a mapping, or else those that the header has for the first of names.
func (r *Recording) ids(m *perfdata.Mmap, names ...string) buildIDs {
	if hasID(m) {
		return buildIDs{bytes.Clone(m.BuildID)}
	}
	for _, name := range names {
		if ids := r.reader.BuildIDs[name]; ids != nil {
			return ids
		}
	}
	return nil
}

// only returns the id if there is exactly one.
func (ids buildIDs) only() []byte {
	if len(ids) != 1 {
		return nil
	}
	return ids[0]
}

// check says why a file is not the recorded one. Without an id, any can be.
func (ids buildIDs) check(f *elffile.File) error {
	switch {
	case len(ids) == 0, slices.ContainsFunc(ids, func(id []byte) bool { return sameID(f.BuildID, id) }):
		return nil
	case f.BuildID == nil:
		return fmt.Errorf("it has no build id, but %x was recorded", ids[0])
	}
	return fmt.Errorf("its build id is %x, but %x was recorded", f.BuildID, ids[0])
}

// sameID compares a file's build id with a recorded one, which perf cuts or pads to 20 bytes.
func sameID(file, recorded []byte) bool {
	const size = 20
	trim := func(id []byte) []byte { return bytes.TrimRight(id[:min(len(id), size)], "\x00") }
	return len(file) > 0 && bytes.Equal(trim(file), trim(recorded))
}
