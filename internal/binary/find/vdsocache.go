package find

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/perfdata"
)

// cachedWithoutID returns the one vDSO in perf's cache that can be the recorded kernel's, or nil.
// With --buildid-mmap perf saves it there, but records no id for it.
func (v *VDSO) cachedWithoutID(notes *Notes) *elffile.File {
	finder := v.rec.finder
	for _, cache := range finder.caches() {
		var files []*elffile.File
		for _, dir := range cachedIDs(cache, v.headerName()) {
			if file := finder.first(slices.Values([]string{filepath.Join(dir, "vdso")}), new(Notes), v.checkCached); file != nil {
				files = append(files, file)
			}
		}
		if len(files) > 1 {
			notes.Add(Rejected, fmt.Sprintf("%s: it has %d vDSOs that could be the recorded one", cache, len(files)))
		}
		if len(files) != 1 {
			continue
		}
		if !v.isOnlyKernelIn(cache) {
			notes.Add(Unverified, files[0].Path)
		}
		return files[0]
	}
	return nil
}

// checkCached passes over the vDSOs of other versions of Linux, and this machine's, which running has turned down.
func (v *VDSO) checkCached(file *elffile.File) error {
	var major, minor uint32
	_, _ = fmt.Sscanf(v.rec.reader.Kernel, "%d.%d", &major, &minor) // distributions do not give the third number truly
	if version, ok := file.LinuxVersion(); !ok || version>>8 != major<<8|minor {
		return errSkip
	}
	if own, err := elffile.Parse(vdsoOf("self")); err == nil && bytes.Equal(own.BuildID, file.BuildID) {
		return errSkip
	}
	return v.check(file)
}

// isOnlyKernelIn reports whether a cache was filled under the recorded kernel and no other.
func (v *VDSO) isOnlyKernelIn(cache string) bool {
	k, kernels := v.rec.kernel.Load(), cachedIDs(cache, perfdata.KernelName)
	return k != nil && len(kernels) == 1 && filepath.Base(kernels[0]) == hex.EncodeToString(k.RecordedID())
}
