package firefox

import (
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/output/model"
)

// The categories, in the order of categoriesJSON.
const (
	otherCategory = iota // markers, and the default
	userCategory
	kernelCategory
	waitCategory
)

const categoriesJSON = `[{"name":"Other","color":"grey","subcategories":["Other"]},` +
	`{"name":"User","color":"yellow","subcategories":["Other"]},` +
	`{"name":"Kernel","color":"orange","subcategories":["Other"]},` +
	`{"name":"Waiting","color":"blue","subcategories":["Other"]}]`

// A frameTable is the frames of a profile, and all that they refer to. Indexes are none where there is none.
type frameTable struct {
	frames    []frame // see frameEnds
	functions []function
	symbols   []symbol
	sources   []int32 // strings
	libraries []*model.Mapping
	strings   []string // the libraries' names come first

	libraryOf  []int32 // by mapping id
	functionOf []int32 // by the model's function id, plus one
	byName     map[functionKey]int32
	sourceOf   map[string]int32
}

type frame struct {
	address                       int64 // in its library
	function, symbol, line, depth int32
	category                      uint8
}

type function struct{ name, library, source, line, symbol int32 }

// A symbol is a function that has code of its own, into which others may be inlined.
type symbol struct {
	address  int64
	function int32
}

// The viewer has a row for each function, and top one for each name. Namesakes in one library would look the same.
type functionKey struct {
	name    string
	library int32
}

// frameEnds returns, by location id, where its frames end. They start with the outermost.
// After them all comes the frame of a stack that has no other.
func frameEnds(p *model.Profile) []int32 {
	ends := make([]int32, len(p.Locations)+1)
	for i := range p.Locations {
		ends[i+1] = ends[i] + int32(max(p.Locations[i].NumLines, 1))
	}
	return ends
}

func newFrameTable(p *model.Profile) *frameTable {
	t := &frameTable{
		frames:     make([]frame, 0, len(p.Lines)+1),
		functions:  make([]function, 0, len(p.Functions)+1),
		strings:    make([]string, 0, len(p.Mappings)+len(p.Functions)),
		functionOf: make([]int32, len(p.Functions)+1),
		byName:     make(map[functionKey]int32, len(p.Functions)),
		sourceOf:   map[string]int32{"": none},
	}
	t.addLibraries(p.Mappings)
	for i := range p.Locations {
		t.addLocation(p, uint32(i+1))
	}
	t.frames = append(t.frames, frame{address: none, function: t.function(&model.Function{Name: "[no frames]"}, none), symbol: none})
	return t
}

func (t *frameTable) addString(s string) int32 {
	t.strings = append(t.strings, s)
	return int32(len(t.strings) - 1)
}

func (t *frameTable) addLibraries(mappings []model.Mapping) {
	t.libraryOf = []int32{none}
	known := map[[2]string]int32{}
	for i := range mappings {
		m := &mappings[i]
		key := [2]string{m.Path(), m.BuildID}
		if _, ok := known[key]; !ok {
			known[key] = t.addString(path.Base(m.Path()))
			t.libraries = append(t.libraries, m)
		}
		t.libraryOf = append(t.libraryOf, known[key])
	}
}

func (t *frameTable) addLocation(p *model.Profile, id uint32) {
	l := &p.Locations[id-1]
	library := t.libraryOf[l.Mapping]
	f := frame{address: none, symbol: none}
	if l.Mapping != 0 {
		m := &p.Mappings[l.Mapping-1]
		f.category = userCategory
		if m.Kernel {
			f.category = kernelCategory
		}
		if offset := m.FileOffset(l.Address); offset < 1<<31 { // the viewer's limit, which a JIT's addresses exceed
			f.address = int64(offset)
		}
	}
	if l.NumLines == 0 {
		f.function = t.function(&model.Function{Name: p.FrameNames(id)[0]}, library)
		t.frames = append(t.frames, f)
	}
	for _, line := range slices.Backward(p.LinesOf(l)) {
		if t.functionOf[line.Function] == 0 {
			t.functionOf[line.Function] = t.function(&p.Functions[line.Function-1], library) + 1
		}
		f.function = t.functionOf[line.Function] - 1
		// A function has one source, and a line of another file would point at the wrong code.
		f.line = 0
		if source := t.functions[f.function].source; source != none && t.strings[t.sources[source]] == p.Functions[line.Function-1].File {
			f.line = line.Number
		}
		if f.depth == 0 && f.address != none {
			offset, _ := l.InFunction()
			f.symbol = t.symbol(f.function, f.address-int64(offset))
		}
		t.frames = append(t.frames, f)
		f.depth++
	}
}

func (t *frameTable) function(f *model.Function, library int32) int32 {
	key := functionKey{f.Name, library}
	index, known := t.byName[key]
	if !known {
		index = int32(len(t.functions))
		t.byName[key] = index
		t.functions = append(t.functions, function{name: t.addString(f.Name), library: library, source: none, symbol: none})
	}
	if kept := &t.functions[index]; kept.source == none {
		kept.source = t.source(f.File)
		kept.line = f.StartLine
	}
	return index
}

func (t *frameTable) source(file string) int32 {
	index, known := t.sourceOf[file]
	if !known {
		index = int32(len(t.sources))
		t.sourceOf[file] = index
		t.sources = append(t.sources, t.addString(file))
	}
	return index
}

// symbol returns a function's symbol. Locations come in order, so the first has its lowest address.
func (t *frameTable) symbol(function int32, address int64) int32 {
	f := &t.functions[function]
	if f.symbol == none {
		f.symbol = int32(len(t.symbols))
		t.symbols = append(t.symbols, symbol{max(address, 0), function})
	}
	return f.symbol
}

func (t *frameTable) appendLibrary(b []byte, i int) []byte {
	m := t.libraries[i]
	return fmt.Appendf(b, `{"name":%[1]s,"debugName":%[1]s,"path":%[2]s,"debugPath":%[2]s,"breakpadId":%[3]s,"codeId":%[4]s,"arch":""}`,
		quoted(t.strings[i]), quoted(m.Path()), quoted(breakpadID(m.BuildID)), quoted(m.BuildID))
}

// breakpadID returns what symbol servers know an ELF file by: its build id as a little-endian GUID, and an age of 0.
func breakpadID(buildID string) string {
	var guid [16]byte
	id, _ := hex.DecodeString(buildID)
	copy(guid[:], id)
	slices.Reverse(guid[0:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return strings.ToUpper(hex.EncodeToString(guid[:])) + "0"
}

// lineOrNone is a line's number for an optional column.
func lineOrNone(line int32) int {
	if line == 0 {
		return none
	}
	return int(line)
}

func (t *frameTable) write(d *document) {
	const libraryResource = "1"
	d.table("frameTable", len(t.frames),
		numbers("address", func(i int) int { return int(t.frames[i].address) }),
		numbers("inlineDepth", func(i int) int { return int(t.frames[i].depth) }),
		numbers("category", func(i int) int { return int(t.frames[i].category) }),
		numbers("func", func(i int) int { return int(t.frames[i].function) }),
		optional("nativeSymbol", func(i int) int { return int(t.frames[i].symbol) }),
		optional("line", func(i int) int { return lineOrNone(t.frames[i].line) }),
		constant("subcategory", "0"), constant("innerWindowID", "0"), constant("column", "null"),
	)
	d.table("funcTable", len(t.functions),
		numbers("name", func(i int) int { return int(t.functions[i].name) }),
		numbers("resource", func(i int) int { return int(t.functions[i].library) }),
		optional("source", func(i int) int { return int(t.functions[i].source) }),
		optional("lineNumber", func(i int) int { return lineOrNone(t.functions[i].line) }),
		constant("isJS", "false"), constant("relevantForJS", "false"), constant("columnNumber", "null"),
	)
	d.table("nativeSymbols", len(t.symbols),
		numbers("libIndex", func(i int) int { return int(t.functions[t.symbols[i].function].library) }),
		numbers("address", func(i int) int { return int(t.symbols[i].address) }),
		numbers("name", func(i int) int { return int(t.functions[t.symbols[i].function].name) }),
		constant("functionSize", "null"),
	)
	same := func(i int) int { return i }
	d.table("resourceTable", len(t.libraries),
		numbers("lib", same), numbers("name", same), constant("host", "null"), constant("type", libraryResource),
	)
	d.table("sources", len(t.sources), numbers("filename", func(i int) int { return int(t.sources[i]) }), constant("uuid", "null"))
}
