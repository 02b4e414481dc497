package module

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
)

func (m *Module) findVDSO() *elffile.File {
	s := m.rec.set
	check := func(f *elffile.File) error {
		arch, kernel := archOf(f), m.rec.arch
		switch {
		case kernel != frame.UnknownArch && (arch != kernel) != m.compat, m.compat && f.WordSize != 4:
			return errSkip // --vdso may name one for each kind of process
		case len(m.ids) > 0:
			return m.checkID(f)
		case uint64(len(f.Bytes())) > m.length:
			return errors.New("it is larger than the recorded vDSO")
		}
		return nil
	}
	paths := func(yield func(string) bool) {
		_ = each(yield, s.search.VDSOs...) && (len(m.ids) == 0 || each(yield, s.cached(m.ids[0], "vdso")...)) &&
			m.compat && m.rec.reader.Kernel != "" && // we have none of our own, but some distributions install it
			yield(s.recorded(path.Join("/lib/modules", m.rec.reader.Kernel, "vdso/vdso32.so")))
	}
	if f := m.first(paths, check); f != nil {
		return f
	}

	may, certain := m.rec.mayRunHere()
	if !may && len(m.ids) == 0 {
		return nil
	}
	process := "self"
	if m.compat && m.rec.isLocal() {
		process = fmt.Sprint(m.pid) // ours is of the wrong kind, but the recorded process may still run
	}
	f, err := elffile.Parse(vdsoOf(process))
	if err != nil || check(f) != nil {
		return nil
	}
	if f.Path = "this machine's vDSO"; !certain && len(m.ids) == 0 {
		m.Note(Unverified, f.Path)
	}
	return f
}

// vdsoOf returns the vDSO of a process in /proc, or nil.
func vdsoOf(process string) []byte {
	maps, _ := os.ReadFile("/proc/" + process + "/maps")
	for line := range strings.Lines(string(maps)) {
		var start, end int64
		if !strings.HasSuffix(line, "[vdso]\n") {
			continue
		}
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return nil
		}
		memory, err := os.Open("/proc/" + process + "/mem")
		if err != nil {
			return nil
		}
		image := make([]byte, end-start)
		n, _ := memory.ReadAt(image, start)
		_ = memory.Close()
		return image[:n]
	}
	return nil
}
