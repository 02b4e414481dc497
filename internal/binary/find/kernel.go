package find

import (
	"errors"
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Kernel is the search for what names the recorded kernel, or one of its modules.
type Kernel struct {
	Start, End uint64
	// The kernel proper has the address of one symbol.
	Landmark     string
	LandmarkAddr uint64

	rec   *Recording
	notes *Notes
	ids   buildIDs
}

// Kernel returns the search for the code in a kernel mapping, which has a path in the recording's header.
func (r *Recording) Kernel(m *perfdata.Mmap, path string, notes *Notes) *Kernel {
	return &Kernel{Start: m.Start, End: m.Start + m.Length, rec: r, notes: notes, ids: r.ids(m, path)}
}

// SetKernel says which is the kernel proper.
func (r *Recording) SetKernel(k *Kernel) { r.kernel.Store(k) }

// Key is the same for the same code at the same place in one machine.
func (k *Kernel) Key() string { return fmt.Sprint(k.ids, k.Start, k.End, " ", k.rec.reader.Hostname) }

// RecordedID returns the build id of the code that ran, or nil if the recording does not say.
func (k *Kernel) RecordedID() []byte { return k.ids.only() }

// WantsVmlinux reports whether the user named a vmlinux.
func (k *Kernel) WantsVmlinux() bool { return k.rec.finder.search.Vmlinux != "" }

// OpenVmlinux returns the file that the user named, or nil, and the slide from its addresses to the recorded ones.
// A kernel's debug information is too slow to read for it to be looked for unasked.
func (k *Kernel) OpenVmlinux() (b *object.Binary, slide uint64) {
	if !k.WantsVmlinux() {
		return nil, 0
	}
	finder := k.rec.finder
	file := finder.first(slices.Values([]string{finder.search.Vmlinux}), k.notes, func(file *elffile.File) (err error) {
		slide, err = k.vmlinuxSlide(file)
		return err
	})
	if file == nil {
		return nil, 0
	}
	return object.New(file, &companions{finder: finder, notes: k.notes, file: file, path: perfdata.KernelName, name: "[kernel]"}), slide
}

func (k *Kernel) vmlinuxSlide(file *elffile.File) (uint64, error) {
	if err := k.ids.check(file); err != nil {
		return 0, err
	}
	if len(k.ids) > 0 && k.LandmarkAddr != 0 { // the build id has settled whose it is
		if landmark, ok := file.SymbolAddress(k.Landmark); ok {
			return k.LandmarkAddr - landmark, nil
		}
	}
	return k.slide(file.SymbolAddress)
}

// slide returns how far the recorded kernel lay from where a symbol table has
// it, or an error if the table's landmarks show that it is another kernel's.
func (k *Kernel) slide(address func(name string) (uint64, bool)) (uint64, error) {
	const alignment = 64 << 10
	landmark, ok := address(k.Landmark)
	switch {
	case k.LandmarkAddr == 0:
		return 0, errors.New("the recording hides the kernel's address: record as root, or with kernel.kptr_restrict=0")
	case !ok:
		return 0, fmt.Errorf("it is of another kernel: it has no %s", k.Landmark)
	}
	slide := k.LandmarkAddr - landmark
	endsThere := func(name string) bool {
		end, ok := address(name)
		return ok && end+slide == k.End
	}
	if slide%alignment != 0 {
		return 0, fmt.Errorf("it is of another kernel: %s is elsewhere", k.Landmark)
	}
	if k.hasEnd() && !slices.ContainsFunc([]string{"_etext", "_edata", "_end"}, endsThere) {
		return 0, errors.New("it is of another kernel: the size of the code differs")
	}
	return slide, nil
}

// hasEnd reports whether the kernel's mapping ends where the kernel does. On ARM and in
// old versions, perf lets it reach to the first module or to the end of the address space.
func (k *Kernel) hasEnd() bool {
	size := k.End - k.Start
	return size < 128<<20 || size < 1<<30 && k.End%4096 != 0
}
