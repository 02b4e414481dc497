package find

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/internal/binary/kallsyms"
)

// Kallsyms is a kallsyms file of the recorded kernel, perhaps from another boot.
type Kallsyms struct {
	*kallsyms.Table
	Path  string
	Slide uint64 // from its addresses to the recorded ones

	refused bool // the recorded calls have shown that it is another kernel's after all
}

// Kallsyms returns the symbols of the recording's kernel, or nil.
func (k *Kernel) Kallsyms() *Kallsyms {
	if symbols := k.rec.kallsyms(); symbols != nil && !symbols.refused {
		return symbols
	}
	return nil
}

func (r *Recording) findKallsyms() *Kallsyms {
	k, search := r.kernel.Load(), &r.finder.search
	if k == nil {
		return nil
	}
	// try reads a file. Unless it is known to be of this kernel, it must be of this boot.
	try := func(path string, trusted bool) *Kallsyms {
		symbols, err := k.readKallsyms(path)
		switch {
		case err != nil && (!errors.Is(err, fs.ErrNotExist) || path == search.Kallsyms):
			k.notes.Add(Rejected, fmt.Sprintf("%s: %v", path, err))
		case err == nil && (trusted || symbols.Slide == 0):
			return symbols
		}
		return nil
	}
	if search.Kallsyms != "" {
		return try(search.Kallsyms, true)
	}
	paths := []string{filepath.Join(r.dir, "kcore_dir", "kallsyms")}
	for _, cache := range r.finder.caches() {
		if len(k.ids) > 0 {
			paths = append(paths, filepath.Join(byID(cache, k.ids[0]), "kallsyms"))
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			if symbols := try(path, path != paths[0]); symbols != nil {
				return symbols
			}
		}
	}
	if may, certain := r.mayRunHere(); may {
		return try("/proc/kallsyms", certain)
	}
	return nil
}

func (k *Kernel) readKallsyms(path string) (*Kallsyms, error) {
	data, err := k.rec.finder.contents(path)
	if err != nil {
		return nil, err
	}
	table, err := kallsyms.Parse(data)
	if err != nil {
		return nil, err
	}
	slide, err := k.slide(table.Address)
	return &Kallsyms{Table: table, Path: path, Slide: slide}, err
}

// contents maps a file until the finder is closed, or reads what has no size: a file in /proc, or a pipe.
func (f *Finder) contents(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	if view, err := mmap.Map(file); err == nil && len(view.Data) > 0 {
		f.onClose(view.Close)
		return view.Data, nil
	}
	// Growing to the size would cost more than parsing, and room that is not used costs nothing.
	const usual = 12 << 20
	data := bytes.NewBuffer(make([]byte, 0, usual))
	if _, err := data.ReadFrom(file); err != nil {
		return nil, errors.Unwrap(err)
	}
	return data.Bytes(), nil
}

// VerifyKallsyms tests the user's kallsyms against the calls sampled in the kernel proper.
// The file has no build id, and two kernels can have the same landmarks. With a vmlinux in use, doubts about it need no note.
func (k *Kernel) VerifyKallsyms(sampled func() []kallsyms.Call, hasVmlinux bool) {
	if k.rec.finder.search.Kallsyms == "" {
		return
	}
	symbols := k.Kallsyms()
	if symbols == nil {
		return
	}
	calls := sampled()
	for i := range calls {
		calls[i].Callee -= symbols.Slide
	}
	switch fit := symbols.Fit(calls); {
	case fit == kallsyms.Misfits:
		symbols.refused = true
		k.notes.Add(Rejected, symbols.Path+": it is of another kernel: its functions do not fit the sampled calls")
	case fit == kallsyms.TooFewCalls && !k.hasEnd() && !hasVmlinux:
		k.notes.Add(Damaged, "unverified: too few kernel calls were sampled to show that "+symbols.Path+" is of this kernel")
	}
}
