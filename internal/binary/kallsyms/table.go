// Package kallsyms names kernel addresses from a copy of /proc/kallsyms.
package kallsyms

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"
)

// A Table is the symbols of one boot of one kernel. It is safe for concurrent use.
type Table struct {
	data []byte

	// Data symbols are kept, because they end the function before them.
	kernel      []symbol // by address
	modules     []symbol // of all modules; sorted when first needed
	sortModules sync.Once

	moduleIDs    map[string]uint16 // from 1
	moduleStarts []uint64          // by id - 1; 0 for a module with no code

	textEnd, initStart, initEnd uint64
}

type symbol struct {
	addr    uint64
	nameAt  uint32 // in Table.data; the type is two bytes before
	nameLen uint16
	module  uint16 // 0 for the kernel proper
}

func (t *Table) name(s symbol) []byte { return t.data[s.nameAt:][:s.nameLen] }

func (t *Table) isText(s symbol) bool {
	kind := t.data[s.nameAt-2] | 0x20 // lower case
	return kind == 't' || kind == 'w'
}

// sortSymbols orders by address, and aliases as the file did.
func sortSymbols(symbols []symbol) {
	slices.SortFunc(symbols, func(a, b symbol) int {
		if a.addr != b.addr {
			return cmp.Compare(a.addr, b.addr)
		}
		return cmp.Compare(a.nameAt, b.nameAt)
	})
}

// canonical spells a module's name as the kernel does; its file may have hyphens.
func canonical(module string) string { return strings.ReplaceAll(module, "-", "_") }

// findText finds the bounds of the kernel's code. They are near the end of the table.
func (t *Table) findText() {
	t.textEnd = math.MaxUint64
	for _, s := range slices.Backward(t.kernel) {
		switch string(t.name(s)) {
		case "_einittext":
			t.initEnd = s.addr
		case "_sinittext":
			t.initStart = s.addr
		case "_etext":
			t.textEnd = s.addr
			return
		}
	}
}

func (t *Table) inText(addr uint64) bool {
	return addr < t.textEnd || addr >= t.initStart && addr < t.initEnd
}

// Address returns the address of a symbol of the kernel proper, such as _text.
// It searches the whole table.
func (t *Table) Address(name string) (uint64, bool) {
	for _, s := range t.kernel {
		if int(s.nameLen) == len(name) && string(t.name(s)) == name {
			return s.addr, true
		}
	}
	return 0, false
}

// ModuleStart returns the address of a module's lowest text symbol.
func (t *Table) ModuleStart(module string) (uint64, bool) {
	id, ok := t.moduleIDs[canonical(module)]
	if !ok {
		return 0, false
	}
	return t.moduleStarts[id-1], t.moduleStarts[id-1] != 0
}

// Find returns the function at addr in a module, or in the kernel proper if
// module is "". BPF programs are in the module "bpf".
func (t *Table) Find(module string, addr uint64) (name string, ok bool) {
	if module == "" {
		if !t.inText(addr) {
			return "", false
		}
		return t.search(t.kernel, 0, addr)
	}
	id, ok := t.moduleIDs[canonical(module)]
	if !ok {
		return "", false
	}
	t.sortModules.Do(func() { sortSymbols(t.modules) })
	return t.search(t.modules, id, addr)
}

func (t *Table) search(symbols []symbol, module uint16, addr uint64) (string, bool) {
	next := sort.Search(len(symbols), func(i int) bool { return symbols[i].addr > addr })
	if next == 0 {
		return "", false
	}
	start := symbols[next-1].addr
	// Symbols have no sizes. Like perf, let a module's last one reach to the end of the next page.
	const page = 4096
	if (next == len(symbols) || symbols[next].module != module) && addr/page-start/page > 1 {
		return "", false
	}
	// perf shows the last of several aliases: it gives the others a size of zero.
	best, bestRank := "", 0
	for i := next - 1; i >= 0 && symbols[i].addr == start; i-- {
		if s := symbols[i]; s.module == module && t.isText(s) {
			name := string(t.name(s))
			if r := rank(name); r > bestRank {
				best, bestRank = name, r
			}
		}
	}
	return trimPadding(best), bestRank > 0
}
