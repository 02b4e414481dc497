package symbolize

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/radix"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A namer gives the locations of a group their lines.
type namer struct {
	*group
	opts      Options
	functions functionSet
	last      uint32
}

func (g *group) name(opts Options) {
	radix.Sort(g.sites, func(ref siteRef) uint64 { return ref.offset })
	offsets, addrs := g.locate()
	g.unnamed = make([]bool, len(g.Locations))
	m := g.module
	if opts.Level == None && m.Kind != module.Opaque && m.Kind != module.KernelCode {
		return // the names of those two are in no file
	}

	functions := len(g.Locations) / 4 // a guess, to save most of the growing
	if m.Kind == module.JIT {
		functions = len(g.Locations)
	}
	n := &namer{group: g, opts: opts, functions: newFunctionSet(functions)}
	g.Lines = make([]model.Line, 0, len(g.Locations))
	m.Guard(func() {
		switch b := m.Binary(); {
		case b != nil:
			n.fromBinary(b, addrs)
		case m.Kind.IsKernel():
			find := m.KernelNames()
			for i, addr := range offsets {
				if name, ok := find(addr); ok {
					n.add(i, functionKey{name: name, spelling: symbol}, 0)
				}
			}
		case m.Kind == module.JIT:
			n.fromJIT(offsets)
		}
	})
	for i := range g.Locations {
		if g.Locations[i].NumLines == 0 {
			n.add(i, functionKey{name: m.Name()}, 0)
			g.unnamed[i] = m.Kind != module.Opaque
		}
	}
	g.Functions = n.functions.all
	n.inChunks(len(g.Functions), func(i int) { n.functions.spell(i, opts.Demangle) })
	hasLines := slices.ContainsFunc(g.Lines, func(l model.Line) bool { return l.Number != 0 })
	for i := range g.Mappings {
		mapping := &g.Mappings[i]
		mapping.Functions, mapping.Lines, mapping.Inlines = true, hasLines, hasLines && opts.Level == Full
	}
}

// add appends a line to a location. A location's lines must be added together, the innermost first.
func (n *namer) add(location int, key functionKey, line int) {
	if n.last == 0 || n.functions.key(n.last) != key { // neighbours are mostly in one function
		n.last = n.functions.add(key, n.functions.hash(key))
	}
	n.addLine(location, n.last, line)
}

func (n *namer) addLine(location int, function uint32, line int) {
	l := &n.Locations[location]
	if l.NumLines == 0 {
		l.FirstLine = uint32(len(n.Lines))
	}
	l.NumLines++
	n.Lines = append(n.Lines, model.Line{Function: function, Number: int32(line)})
}

// frames looks up the lines and inlined calls at some addresses: in Go's tables, or else in DWARF.
func (n *namer) frames(b *module.Binary, addrs []uint64) (frames [][]dwarfinfo.Frame, isGo []bool) {
	inlines := n.opts.Level == Full
	isGo = make([]bool, len(addrs))
	rest := make([]uint64, 0, len(addrs))
	if b.Go == nil {
		frames, rest = make([][]dwarfinfo.Frame, len(addrs)), append(rest, addrs...)
		if b.DWARF() == nil {
			return frames, isGo
		}
	} else {
		frames = b.Go.Lookup(addrs, inlines)
		for i, addr := range addrs {
			if isGo[i] = len(frames[i]) > 0 && frames[i][0].File != ""; !isGo[i] {
				rest = append(rest, addr)
			}
		}
	}
	if len(rest) == 0 {
		return frames, isGo
	}
	slices.Sort(rest)
	rest = slices.Compact(rest)
	found := b.DWARF().Lookup(rest, inlines, n.opts.Jobs)
	if err := b.DWARF().Err(); err != nil {
		err = cmp.Or(b.DebugFile().Err(), b.File.Err(), err) // a section that came short is the cause
		n.module.Note(module.Damaged, "debug information: "+err.Error())
	}
	for i, at := 0, 0; i < len(addrs); i++ {
		if isGo[i] {
			continue
		}
		if at++; at >= len(rest) || rest[at] != addrs[i] {
			at, _ = slices.BinarySearch(rest, addrs[i])
		}
		frames[i] = found[at]
	}
	return frames, isGo
}

func (n *namer) fromBinary(b *module.Binary, addrs []uint64) {
	frames, isGo := n.frames(b, addrs)
	functionOnly := make([]bool, len(addrs))
	for i := range n.sites {
		ref := &n.sites[i]
		at := ref.location - 1
		functionOnly[at] = ref.kind == walk.Function
		// Go leaves its wrappers out of its own profiles, and PGO expects the calls that result.
		if isGo[at] && ref.kind == walk.Return && len(frames[at]) == 1 {
			if f, _ := b.Go.Find(addrs[at]); f.Wrapper && f.Name == goName(&frames[at][0]) {
				ref.location = 0
			}
		}
	}

	var (
		function module.Function
		name     functionKey       // of function
		previous []dwarfinfo.Frame // the last location's calls, if it is in function too
	)
	for i, addr := range addrs {
		calls := frames[i]
		if functionOnly[i] && len(calls) > 0 {
			calls = []dwarfinfo.Frame{calls[len(calls)-1]}
			calls[0].Line = 0
		}
		if isGo[i] {
			for _, f := range calls {
				n.add(i, functionKey{name: goName(&f), file: f.File, startLine: int32(f.StartLine), spelling: goSymbol}, f.Line)
			}
			previous = nil
			continue
		}
		if addr < function.Start || addr >= function.End {
			function, _ = b.Function(addr)
			name = n.symbolKey(&function)
			previous = nil
		}
		if len(calls) == 0 || function.Stub {
			calls = []dwarfinfo.Frame{{}}
		}
		shared := sharedCallers(calls, previous)
		sharedLines := n.Lines[len(n.Lines)-shared:]
		for j := range calls[:len(calls)-shared] {
			// The symbol is the name that other tools show, and that callers use.
			f := &calls[j]
			key := debugKey(f)
			if j == len(calls)-1 && (name.spelling != asIs || key.name == "") {
				key = name
				n.unnamed[i] = name.spelling == asIs
			} else if key.name == "" {
				key.name = "[inlined]"
			}
			if n.opts.Demangle != demangle.None {
				tellApart(&key, f, &calls[len(calls)-1], name, n.opts.Demangle)
			}
			key.file, key.startLine = f.File, int32(f.StartLine)
			n.add(i, key, f.Line)
		}
		for j, f := range calls[len(calls)-shared:] {
			n.addLine(i, sharedLines[j].Function, f.Line)
			n.unnamed[i] = n.unnamed[i-1]
		}
		previous = calls
	}
}

// sharedCallers returns how many of the outermost frames of a and b are of the same
// functions. Neighbours share most, and comparing names is quicker than hashing them.
func sharedCallers(a, b []dwarfinfo.Frame) int {
	shared := 0
	for shared < min(len(a), len(b)) {
		x, y := a[len(a)-1-shared], b[len(b)-1-shared]
		x.Line = y.Line
		if x != y {
			break
		}
		shared++
	}
	return shared
}

// fromJIT looks names up in parallel and a block at a time, since a runtime can have one for each location.
func (n *namer) fromJIT(offsets []uint64) {
	const block, ahead = 8 << 10, 8
	found := make([]struct {
		key  functionKey
		hash uint32
		line int
	}, min(block, len(offsets)))
	for start := 0; start < len(offsets); start += block {
		found = found[:min(block, len(offsets)-start)]
		n.inChunks(len(found), func(i int) {
			at := &found[i]
			at.key = functionKey{spelling: jitName}
			at.key.name, at.key.file, at.line = n.module.JITName(offsets[start+i])
			at.hash = n.functions.hash(at.key)
		})
		for i := range found {
			n.functions.prefetch(found[min(i+ahead, len(found)-1)].hash)
			if at := &found[i]; at.key.name != "" {
				n.addLine(start+i, n.functions.add(at.key, at.hash), at.line)
			}
		}
		clear(found) // a lookup that faults must leave no stale name
	}
}

// inChunks calls f(0) to f(count-1), in parallel if they are many.
func (n *namer) inChunks(count int, f func(i int)) {
	const chunk = 512
	err := work.Each(n.opts.Jobs, (count+chunk-1)/chunk, func(c int) {
		for i := c * chunk; i < min((c+1)*chunk, count); i++ {
			f(i)
		}
	})
	if err != nil {
		n.module.Note(module.Damaged, err.Error())
	}
}

func goName(f *dwarfinfo.Frame) string { return cmp.Or(f.LinkageName, f.Name) }

func (n *namer) symbolKey(f *module.Function) functionKey {
	switch {
	case len(f.Name) > 0 && f.Stub:
		return functionKey{name: string(f.Name), spelling: stub}
	case len(f.Name) > 0 && n.module.IsJIT():
		return functionKey{name: string(f.Name), spelling: jitName}
	case len(f.Name) > 0:
		return functionKey{name: string(f.Name), spelling: symbol}
	case f.End > 0:
		return functionKey{name: fmt.Sprintf("%s+%#x", n.module.Name(), f.Start)}
	}
	return functionKey{name: n.module.Name()}
}

// debugKey prefers a linkage name only if it is mangled: in C it is an internal alias, such as __GI_free.
func debugKey(f *dwarfinfo.Frame) functionKey {
	if demangle.IsMangled(f.LinkageName) || f.Name == "" {
		return functionKey{name: f.LinkageName, spelling: symbol}
	}
	return functionKey{name: f.Name, spelling: source}
}
