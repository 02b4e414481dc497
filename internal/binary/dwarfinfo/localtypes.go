package dwarfinfo

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
)

// A label is what tells a class from the others of its scope, where its name does not.
// Classes are counted in source order within one function, or one variable's
// initializer, so that an edit elsewhere changes no label.
type label struct {
	name     string // "{lambda#2}" or "table::{unnamed type#1}"; empty if the class has a name
	suffix   string // "#2" for a function's second class of one name
	isLambda bool
}

// A declared is a class or a variable, and where in the source it is.
type declared struct {
	pos                uint64
	name               string
	tag                uint16
	file, line, column uint64
}

func isClass(tag uint16) bool {
	return tag == tagClassType || tag == tagStructureType || tag == tagUnionType
}

// isLabelled reports whether labels depend on where in the source entries with a tag are.
func isLabelled(tag uint16) bool { return isClass(tag) || tag == tagVariable || tag == tagMember }

// label returns the label of the class at r.
func (n *namer) label(r reference) label {
	if l, ok := n.labels[r]; ok {
		return l
	}
	n.labels[r] = label{} // even if damage hides the class from its scope
	if s := r.enclosingScope(); s != nil {
		n.labelClasses(reference{r.unit, s.start}, s.tag == tagSubprogram)
	} else {
		n.labelClasses(reference{r.unit, r.unit.rootPos}, false)
	}
	return n.labels[r]
}

// labelClasses labels all the classes of a scope.
func (n *namer) labelClasses(scope reference, isFunction bool) {
	if n.labelled[scope] {
		return
	}
	n.labelled[scope] = true
	all := n.declarations(scope, uint64(len(scope.unit.data)), isFunction, 0)
	slices.SortStableFunc(all, func(a, b declared) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line), cmp.Compare(a.column, b.column))
	})
	counts := map[string]int{}
	var variable declared // the last one so far
	for _, d := range all {
		if !isClass(d.tag) {
			variable = d
			continue
		}
		r := reference{scope.unit, d.pos}
		l := label{isLambda: d.name == "" && r.isLambda(d.tag)}
		kind := cmp.Or(d.name, "{unnamed type")
		if l.isLambda {
			kind = "{lambda"
			if variable.name != "" && variable.file == d.file {
				kind = variable.name + "::" + kind
			}
		}
		counts[kind]++
		number := "#" + strconv.Itoa(counts[kind])
		if d.name == "" {
			l.name = kind + number + "}"
		} else if counts[kind] > 1 {
			l.suffix = number
		}
		n.labels[r] = l
	}
}

// declarations returns a function's classes, or another scope's unnamed classes and variables.
// Variables come first, since clang gives no columns and a lambda follows the variable that it initializes.
func (n *namer) declarations(scope reference, end uint64, isFunction bool, depth int) []declared {
	u := scope.unit
	var variables, classes []declared
	for child, e := range u.children(scope.pos) {
		if child.end > end {
			break // blocks that overlap, as damaged ones can, would double the work at each level
		}
		switch {
		case child.tag == tagLexicalBlock && depth < maxQualifiers:
			classes = append(classes, n.declarations(reference{u, child.start}, child.end, isFunction, depth+1)...)
		case isClass(child.tag) && e.has(fieldDeclLine) && (isFunction || !e.has(fieldName)):
			classes = append(classes, u.declared(child, e))
		case !isFunction && (child.tag == tagVariable || child.tag == tagMember):
			d := u.declared(child, e)
			if e.has(fieldOrigin) && u.resolve(e.values[fieldOrigin]).read(&n.entry) {
				// A definition states only what differs from its declaration.
				origin, _ := n.describe(reference{u, child.start})
				d.name = origin.name
				d.file = cmp.Or(d.file, n.entry.number(fieldDeclFile))
				d.line = uint64(origin.startLine)
			}
			variables = append(variables, d)
		}
	}
	return append(variables, classes...)
}

func (u *unit) declared(s scope, e *entry) declared {
	return declared{
		pos: s.start, name: u.text(e, fieldName), tag: s.tag,
		file: e.number(fieldDeclFile), line: e.number(fieldDeclLine), column: e.number(fieldDeclColumn),
	}
}

// isLambda reports whether the unnamed class at r is a lambda's. Clang makes that a class, with
// no member functions if it is not called. GCC makes it a struct whose call operator has no line.
func (r reference) isLambda(tag uint16) bool {
	hasFunctions := false
	for child, e := range r.unit.children(r.pos) {
		if child.tag != tagSubprogram {
			continue
		}
		hasFunctions = true
		name := r.unit.text(e, fieldName)
		if strings.HasSuffix(name, "<lambda>") || isCallOperator(name) && (tag == tagClassType || !e.has(fieldDeclLine)) {
			return true
		}
	}
	return tag == tagClassType && !hasFunctions
}

func isCallOperator(name string) bool { return strings.HasPrefix(name, "operator()") }

// renameClangTypes puts labels in the place of each "$_7" in a symbol from u.
func (n *namer) renameClangTypes(symbol string, u *unit) string {
	u.clangTypesOnce.Do(u.findClangTypes)
	return demangle.RenameClangTypes(symbol, func(name string) string {
		pos, ok := u.clangTypes[name]
		if !ok {
			return ""
		}
		return n.label(reference{u, pos}).name
	})
}

// findClangTypes learns the "$_7" of each unnamed class from the symbols of its member functions.
func (u *unit) findClangTypes() {
	type definition struct {
		member uint64
		symbol value
	}
	var (
		definitions []definition
		classOf     = map[uint64]uint64{} // of each member of an unnamed class
		classes     []uint64              // by depth: the position of an unnamed class, or 0
		e           entry
	)
	table, c := u.abbrevs(), cursor.At(u.data, u.rootPos)
	for c.Len() > 0 && len(classes) < maxDepth {
		pos := uint64(c.Pos())
		a := table.next(&c)
		if a == nil {
			classes = classes[:max(len(classes)-1, 0)]
			continue
		}
		isMember := a.tag == tagSubprogram && len(classes) > 0 && classes[len(classes)-1] != 0
		if isMember {
			classOf[pos] = classes[len(classes)-1]
		}
		if a.fields.has(fieldLinkageName) && (isMember || a.fields.has(fieldOrigin)) {
			table.read(&c, a, &e)
			definitions = append(definitions, definition{cmp.Or(e.number(fieldOrigin), pos), e.values[fieldLinkageName]})
		} else {
			table.skip(&c, a, &e)
		}
		switch {
		case !a.hasChildren:
		case isClass(a.tag) && !a.fields.has(fieldName):
			classes = append(classes, pos)
		default:
			classes = append(classes, 0)
		}
	}
	u.clangTypes = map[string]uint64{}
	for _, d := range definitions {
		if class, ok := classOf[d.member]; ok {
			if symbol := string(u.stringBytes(d.symbol, u.data)); demangle.HasClangTypes(symbol) {
				u.clangTypes[demangle.ClangClass(symbol)] = class
			}
		}
	}
}
