package symbolize

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/dwarfinfo"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/object"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// fromBinary names locations by a binary's symbols, and by Go's tables or DWARF.
func (n *namer) fromBinary(b *object.Binary, positions []position) {
	addrs := make([]uint64, len(positions))
	for i, p := range positions {
		addrs[i] = p.inBinary
	}
	frames, isGo := n.goFrames(b, addrs)
	n.addDWARFFrames(b, addrs, frames, isGo)
	inlined := 0
	for _, calls := range frames {
		inlined += max(len(calls)-1, 0)
	}
	n.Lines = slices.Grow(n.Lines, len(addrs)+inlined)

	functionOnly := make([]bool, len(addrs))
	for i := range n.sites {
		ref := &n.sites[i]
		at := ref.location - 1
		functionOnly[at] = ref.kind == walk.Function
		// Go leaves its wrappers out of its own profiles, and PGO expects the calls that result.
		if isGo[at] && ref.kind == walk.Return && isGoWrapper(b, addrs[at], frames[at]) {
			ref.location = 0
		}
	}

	var host hostFunction
	unknown := make([]dwarfinfo.Frame, 1)
	for i, addr := range addrs {
		var calls []dwarfinfo.Frame
		if frames != nil {
			calls = frames[i]
		}
		if functionOnly[i] && len(calls) > 0 {
			calls = []dwarfinfo.Frame{calls[len(calls)-1]}
			calls[0].Line = 0
		}
		if isGo[i] {
			n.addGo(i, calls)
			host.previous = nil
			continue
		}
		if addr < host.Start || addr >= host.End {
			function, _ := b.Function(addr)
			host = hostFunction{Function: function, key: n.symbolKey(&function)}
		}
		if len(calls) == 0 || host.Stub {
			calls = unknown
		}
		if len(host.Name) > 0 {
			n.Locations[i].SetInFunction(addr - host.Start)
		}
		n.addNative(i, calls, &host)
		host.previous = calls
	}
}

// goFrames looks addresses up in Go's tables, and says which of them those describe.
// frames is nil if there is no DWARF either.
func (n *namer) goFrames(b *object.Binary, addrs []uint64) (frames [][]dwarfinfo.Frame, isGo []bool) {
	isGo = make([]bool, len(addrs))
	if b.Go == nil && b.DWARF() == nil {
		return nil, isGo
	}
	if b.Go == nil {
		return make([][]dwarfinfo.Frame, len(addrs)), isGo
	}
	frames = b.Go.Lookup(addrs, n.opts.Level == Full)
	for i, calls := range frames {
		isGo[i] = len(calls) > 0 && calls[0].File != ""
	}
	return frames, isGo
}

// addDWARFFrames sets the frames of the addresses that are not Go's.
func (n *namer) addDWARFFrames(b *object.Binary, addrs []uint64, frames [][]dwarfinfo.Frame, isGo []bool) {
	if frames == nil {
		return
	}
	// No unit describes a stub, and to learn that, all of them would be read.
	isWanted := func(i int) bool { return !isGo[i] && !b.InPLT(addrs[i]) }
	rest := make([]uint64, 0, len(addrs))
	for i, addr := range addrs {
		if isWanted(i) {
			rest = append(rest, addr)
		}
	}
	if len(rest) == 0 {
		return
	}
	slices.Sort(rest)
	rest = slices.Compact(rest)
	found := b.DWARF().Lookup(rest, n.opts.Level == Full, n.opts.Jobs)
	if err := b.DWARF().Err(); err != nil {
		err = cmp.Or(b.DebugFile().Err(), b.File.Err(), err) // a section that came short is the cause
		n.module.Note(find.Damaged, "debug information: "+err.Error())
	}
	at := 0
	for i, addr := range addrs {
		if !isWanted(i) {
			continue
		}
		if at >= len(rest) || rest[at] != addr { // they are mostly in order
			at, _ = slices.BinarySearch(rest, addr)
		}
		frames[i] = found[at]
		at++
	}
}

func isGoWrapper(b *object.Binary, addr uint64, calls []dwarfinfo.Frame) bool {
	if len(calls) != 1 {
		return false
	}
	f, _ := b.Go.Find(addr)
	return f.Wrapper && f.Name == goName(&calls[0])
}

func (n *namer) addGo(location int, calls []dwarfinfo.Frame) {
	for _, f := range calls {
		n.add(location, functionKey{name: goName(&f), file: f.File, startLine: int32(f.StartLine), spelling: goSymbol}, f.Line)
	}
}

// A hostFunction is the function that holds a run of locations, whatever is inlined at them.
type hostFunction struct {
	object.Function
	key      functionKey
	previous []dwarfinfo.Frame // the last location's calls, if it is in this function too
}

// addNative gives a location the lines of its calls, of which the last is host's.
func (n *namer) addNative(location int, calls []dwarfinfo.Frame, host *hostFunction) {
	shared := sharedCallers(calls, host.previous)
	sharedLines := n.Lines[len(n.Lines)-shared:]
	outermost := len(calls) - 1
	for i := range calls[:len(calls)-shared] {
		f := &calls[i]
		key := debugKey(f)
		// The symbol is the name that other tools show, and that callers use.
		if i == outermost && (host.key.spelling != asIs || key.name == "") {
			key = host.key
			n.unnamed[location] = key.spelling == asIs
		} else if key.name == "" {
			key.name = "[inlined]"
		}
		if n.opts.Demangle != demangle.None {
			tellApart(&key, f, &calls[outermost], host.key, n.opts.Demangle)
		}
		key.file = f.File
		key.startLine = int32(f.StartLine)
		n.add(location, key, f.Line)
	}
	for i, f := range calls[len(calls)-shared:] {
		n.addLine(location, sharedLines[i].Function, f.Line)
		n.unnamed[location] = n.unnamed[location-1]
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

func goName(f *dwarfinfo.Frame) string { return cmp.Or(f.LinkageName, f.Name) }

func (n *namer) symbolKey(f *object.Function) functionKey {
	switch {
	case len(f.Name) > 0 && f.Stub:
		return functionKey{name: string(f.Name), spelling: stub}
	case len(f.Name) > 0:
		return functionKey{name: string(f.Name), spelling: n.symbolSpelling()}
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
