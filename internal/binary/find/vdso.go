package find

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/perfdata"
)

// VDSOName is the name of the vDSO's mapping.
const VDSOName = "[vdso]"

// A VDSO is the search for the code that the recorded kernel put in every process.
type VDSO struct {
	rec    *Recording
	ids    buildIDs
	kernel frame.Arch
	compat bool // it is a 32-bit one under a 64-bit kernel
	// Of the first mapping:
	pid    int32
	length uint64
}

// VDSO returns the search for the vDSO in a mapping.
func (r *Recording) VDSO(m *perfdata.Mmap) *VDSO {
	v := &VDSO{rec: r, kernel: r.arch, pid: m.PID, length: m.Length}
	v.compat = v.kernel.ABI().WordSize == 8 && m.Start < 1<<32
	v.ids = r.ids(m, v.headerName())
	return v
}

// headerName is the name under which perf lists the build id.
func (v *VDSO) headerName() string {
	if v.compat {
		return "[vdso32]"
	}
	return VDSOName
}

// Key is the same for searches that must find the same code.
func (v *VDSO) Key() string {
	return v.headerName() + string(bytes.Join(v.ids, nil)) + v.rec.reader.Kernel + v.kernel.String()
}

// RecordedID returns the build id of the code that ran, or nil if the recording does not say.
func (v *VDSO) RecordedID() []byte { return v.ids.only() }

// Open returns a saved copy of the vDSO, or else this machine's if that can be the same, or nil.
func (v *VDSO) Open(notes *Notes) *object.Binary {
	file := v.rec.finder.first(slices.Values(v.places()), notes, v.check)
	if file == nil {
		file = v.running(notes)
	}
	if file == nil && len(v.ids) == 0 {
		file = v.cachedWithoutID(notes)
	}
	if file == nil {
		return nil
	}
	return object.New(file, &companions{finder: v.rec.finder, notes: notes, file: file, path: VDSOName, name: VDSOName})
}

func (v *VDSO) places() []string {
	finder, release := v.rec.finder, v.rec.reader.Kernel
	paths := slices.Clone(finder.search.VDSOs)
	if len(v.ids) > 0 {
		paths = append(paths, finder.cached(v.ids[0], "vdso")...)
	}
	if v.compat && release != "" { // we have none of our own, but some distributions install it
		paths = append(paths, finder.recorded(path.Join("/lib/modules", release, "vdso/vdso32.so")))
	}
	return paths
}

func (v *VDSO) check(file *elffile.File) error {
	isNative := frame.ArchOfELF(file.Machine) == v.kernel
	switch {
	case v.kernel != frame.UnknownArch && isNative == v.compat, v.compat && file.WordSize != 4:
		return errSkip // --vdso may name one for each kind of process
	case len(v.ids) == 0 && uint64(len(file.Bytes())) > v.length:
		return errors.New("it is larger than the recorded vDSO")
	}
	return v.ids.check(file)
}

// running returns this machine's vDSO if it can be the recorded one.
func (v *VDSO) running(notes *Notes) *elffile.File {
	may, certain := v.rec.mayRunHere()
	if !may && len(v.ids) == 0 {
		return nil
	}
	process := "self"
	if v.compat && v.rec.isLocal() {
		process = fmt.Sprint(v.pid) // ours is of the wrong kind, but the recorded process may still run
	}
	file, err := elffile.Parse(vdsoOf(process))
	if err != nil || v.check(file) != nil {
		return nil
	}
	file.Path = "this machine's vDSO"
	if !certain && len(v.ids) == 0 {
		notes.Add(Unverified, file.Path)
	}
	return file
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
