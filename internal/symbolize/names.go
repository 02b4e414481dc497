package symbolize

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
)

// A namer gives the locations of a group their lines.
type namer struct {
	*group
	opts      Options
	functions functionSet
	last      uint32
}

// name gives the group its locations, mappings and names.
func (g *group) name(opts Options) {
	positions := g.locate()
	g.unnamed = make([]bool, len(g.Locations))
	m := g.module
	if opts.Level == None && !m.IsNamedByRecording() {
		return
	}

	functions := len(g.Locations) / 4 // a guess, to save most of the growing
	if m.IsJIT() {
		functions = len(g.Locations)
	}
	n := &namer{group: g, opts: opts, functions: newFunctionSet(functions)}
	m.Guard(func() {
		if b := m.Binary(); b != nil {
			n.fromBinary(b, positions)
			b.File.Release() // here it is done in parallel, and the output can use the memory
		} else if list := m.NameList(); list != nil {
			n.fromList(list, positions)
		}
	})
	for i := range g.Locations {
		if g.Locations[i].NumLines == 0 {
			n.add(i, functionKey{name: m.Name()}, 0)
			g.unnamed[i] = !m.IsOpaque()
		}
	}
	g.Functions = n.functions.all
	n.inChunks(len(g.Functions), func(i int) { n.functions.spell(i, opts.Demangle) })
	hasLines := slices.ContainsFunc(g.Lines, func(l model.Line) bool { return l.Number != 0 })
	for i := range g.Mappings {
		mapping := &g.Mappings[i]
		mapping.Functions = true
		mapping.Lines = hasLines
		mapping.Inlines = hasLines && opts.Level == Full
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

// symbolSpelling is how the module's own names are written.
func (n *namer) symbolSpelling() spelling {
	if n.module.IsJIT() {
		return jitName
	}
	return symbol
}

// fromList looks names up in parallel and a block at a time, since a runtime can have one for each location.
func (n *namer) fromList(list module.NameList, positions []position) {
	const block, ahead = 8 << 10, 8
	n.Lines = slices.Grow(n.Lines, len(positions))
	found := make([]struct {
		key  functionKey
		hash uint32
		line int
	}, min(block, len(positions)))
	for start := 0; start < len(positions); start += block {
		found = found[:min(block, len(positions)-start)]
		n.inChunks(len(found), func(i int) {
			at := &found[i]
			at.key = functionKey{spelling: n.symbolSpelling()}
			at.key.name, at.key.file, at.line = list(positions[start+i].offset)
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
		n.module.Note(find.Damaged, err.Error())
	}
}
