package module

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/binary/elffile"
	"github.com/perfunwind/perfunwind/internal/binary/kallsyms"
)

// kernelSymbols is a kallsyms file of the recorded kernel, perhaps from another boot.
type kernelSymbols struct {
	*kallsyms.Table
	path  string
	slide uint64 // from its addresses to the recorded ones
	unfit bool   // the recorded calls have shown that it is another kernel's after all
}

func (r *Recording) loadKallsyms() *kernelSymbols {
	k, s := r.kernelModule(), r.set
	if k == nil {
		return nil
	}
	// try reads a file. Unless it is known to be of this kernel, it must be of this boot.
	try := func(path string, trusted bool) *kernelSymbols {
		symbols, err := k.readKallsyms(path)
		switch {
		case err != nil && (!errors.Is(err, fs.ErrNotExist) || path == s.search.Kallsyms):
			k.Note(Rejected, fmt.Sprintf("%s: %v", path, err))
		case err == nil && (trusted || symbols.slide == 0):
			return symbols
		}
		return nil
	}
	if s.search.Kallsyms != "" {
		return try(s.search.Kallsyms, true)
	}
	paths := []string{filepath.Join(r.dir, "kcore_dir", "kallsyms")}
	if len(k.ids) > 0 && s.search.BuildIDDir != "" {
		paths = append(paths, s.cached(k.ids[0], "kallsyms")[0])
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

func (m *Module) readKallsyms(path string) (*kernelSymbols, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	// /proc tells no size. Growing to it would cost more than parsing, and room that is not used costs nothing.
	const usual = 12 << 20
	data := bytes.NewBuffer(make([]byte, 0, usual))
	if _, err := data.ReadFrom(file); err != nil {
		return nil, errors.Unwrap(err)
	}
	table, err := kallsyms.Parse(data.Bytes())
	if err != nil {
		return nil, err
	}
	slide, err := m.slide(table.Address)
	return &kernelSymbols{Table: table, path: path, slide: slide}, err
}

// slide returns how far the recorded kernel lay from where a symbol table has
// it, or an error if the table's landmarks show that it is another kernel's.
func (m *Module) slide(address func(name string) (uint64, bool)) (uint64, error) {
	const alignment = 64 << 10
	landmark, ok := address(m.Landmark)
	switch {
	case m.LandmarkAddr == 0:
		return 0, errors.New("the recording hides the kernel's address: record as root, or with kernel.kptr_restrict=0")
	case !ok:
		return 0, fmt.Errorf("it is of another kernel: it has no %s", m.Landmark)
	}
	slide := m.LandmarkAddr - landmark
	endsThere := func(name string) bool { end, ok := address(name); return ok && end+slide == m.End }
	if slide%alignment != 0 {
		return 0, fmt.Errorf("it is of another kernel: %s is elsewhere", m.Landmark)
	}
	if m.hasEnd() && !slices.ContainsFunc([]string{"_etext", "_edata", "_end"}, endsThere) {
		return 0, errors.New("it is of another kernel: the size of the code differs")
	}
	return slide, nil
}

// hasEnd reports whether the kernel's mapping ends where the kernel does. On ARM and in
// old versions, perf lets it reach to the first module or to the end of the address space.
func (m *Module) hasEnd() bool {
	size := m.End - m.Start
	return size < 128<<20 || size < 1<<30 && m.End%4096 != 0
}

// CheckKallsyms tests the user's kallsyms against the calls sampled in the kernel
// proper. The file has no build id, and two kernels can have the same landmarks.
// It must be called before any kernel code is named.
func (m *Module) CheckKallsyms(sampled func() []kallsyms.Call) {
	if m.rec.set.search.Kallsyms == "" || m.rec.kallsyms() == nil {
		return
	}
	k, calls := m.rec.kallsyms(), sampled()
	for i := range calls {
		calls[i].Callee -= k.slide
	}
	switch fit := k.Fit(calls); {
	case fit == kallsyms.Misfits:
		k.unfit = true
		m.Note(Rejected, k.path+": it is of another kernel: its functions do not fit the sampled calls")
	case fit == kallsyms.TooFewCalls && !m.hasEnd() && m.Binary() == nil:
		m.Note(Damaged, "unverified: too few kernel calls were sampled to show that "+k.path+" is of this kernel")
	}
}

// findVmlinux opens the file that the user named. A kernel's debug information
// is too slow to read for it to be looked for unasked.
func (m *Module) findVmlinux() *elffile.File {
	path := m.rec.set.search.Vmlinux
	if path == "" {
		return nil
	}
	return m.first(slices.Values([]string{path}), func(f *elffile.File) (err error) {
		if len(m.ids) > 0 {
			if err := m.checkID(f); err != nil {
				return err
			}
		}
		if m.Slide, err = m.slide(f.SymbolAddress); err != nil && len(m.ids) > 0 && m.LandmarkAddr != 0 {
			if landmark, ok := f.SymbolAddress(m.Landmark); ok { // the build id has settled whose it is
				m.Slide, err = m.LandmarkAddr-landmark, nil
			}
		}
		return err
	})
}

// Kallsyms returns the path of the file that names the module's kernel code, or "".
func (m *Module) Kallsyms() string {
	if k := m.rec.kallsyms(); k != nil && !k.unfit {
		return k.path
	}
	return ""
}

// KernelNames returns the function that names addresses in kernel code from kallsyms.
func (m *Module) KernelNames() func(addr uint64) (string, bool) {
	if m.Kind == KernelCode {
		return func(uint64) (string, bool) { return m.Path, true }
	}
	k := m.rec.kallsyms()
	if k == nil || k.unfit {
		return func(uint64) (string, bool) { return "", false }
	}
	name, slide := "", k.slide
	if m.Kind == KernelModule {
		name, _, _ = strings.Cut(strings.Trim(m.Name(), "[]"), ".ko")
		// Each module has a slide of its own, and its code starts with its first function.
		const page = 4096
		start, _ := k.ModuleStart(name)
		slide = m.Start&^(page-1) - start&^(page-1)
		if k.slide == 0 && start >= m.Start && start-m.Start < page {
			slide = 0
		}
	}
	return func(addr uint64) (string, bool) { return k.Find(name, addr-slide) }
}
