package filter

import (
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/perfdata"
)

type binaryState struct {
	wanted  bool
	offered int64
}

// ByBinary reports whether the filter chooses binaries.
func (f *Filter) ByBinary() bool { return f.dsos != nil }

// HasBinary reports whether the filter takes a sample whose address is in a binary, or in none for "".
func (f *Filter) HasBinary(file string) bool {
	state := f.binaries[file]
	if state == nil {
		wanted := slices.ContainsFunc(namesOf(file), func(name string) bool { return slices.Contains(f.dsos, name) })
		state = &binaryState{wanted: wanted}
		f.binaries[file] = state
	}
	state.offered++
	return state.wanted
}

// namesOf returns what perf and our reports call a binary. The first is the one to show.
func namesOf(file string) []string {
	base := path.Base(file)
	module, compression, isModule := strings.Cut(base, ".ko")
	switch {
	case file == "":
		return []string{"[unknown]"}
	case strings.HasPrefix(file, perfdata.KernelName):
		return []string{perfdata.KernelName, "[kernel]"}
	case isModule && slices.Contains([]string{"", ".gz", ".xz", ".zst"}, compression):
		return []string{"[" + strings.ReplaceAll(module, "-", "_") + "]", base, file}
	}
	return []string{base, file}
}
