package dwarfinfo

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
)

// A function is what an entry and those it refers to say of a function.
type function struct {
	name, linkageName string
	numbered          string // see Frame
	startLine         int
	isBare            bool // see Frame.Nth
}

// A namer makes the names of the functions that one unit refers to, each once.
type namer struct {
	language  uint64 // for the units that dwz makes, which state none
	functions map[reference]*function
	labels    map[reference]label             // of classes
	labelled  map[reference]bool              // the scopes whose classes are in labels
	bare      map[reference]map[reference]int // Frame.Nth, by physical and inlined function
	entry     entry
}

func newNamer(u *unit) *namer {
	return &namer{
		language:  u.root.number(fieldLanguage),
		functions: map[reference]*function{},
		labels:    map[reference]label{},
		labelled:  map[reference]bool{},
		bare:      map[reference]map[reference]int{},
	}
}

func (n *namer) function(r reference) *function {
	if f := n.functions[r]; f != nil {
		return f
	}
	f, declaration := n.describe(r)
	switch {
	case f.name == "":
	case f.linkageName == "":
		if hasScopes(cmp.Or(declaration.unit.root.number(fieldLanguage), n.language)) {
			n.qualify(&f, declaration)
		}
	case !strings.Contains(f.linkageName, "$"):
	case demangle.HasClangTypes(f.linkageName):
		f.numbered = n.renameClangTypes(f.linkageName, declaration.unit)
	case demangle.HasRustClosure(f.linkageName):
		f.numbered = n.numberRustClosures(&f, declaration)
	}
	n.functions[r] = &f
	return &f
}

// describe follows the origins and specifications of r, and takes each fact
// from the first entry that states it. It also returns the last entry.
func (n *namer) describe(r reference) (f function, declaration reference) {
	e := &n.entry
	for range maxReferences {
		if !r.read(e) {
			return f, declaration
		}
		declaration = r
		if f.name == "" {
			f.name = r.unit.text(e, fieldName)
		}
		if f.linkageName == "" {
			f.linkageName = r.unit.text(e, fieldLinkageName)
		}
		if f.startLine == 0 {
			f.startLine = int(uint32(e.number(fieldDeclLine)))
		}
		if !e.has(fieldOrigin) {
			return f, declaration
		}
		r = r.unit.resolve(e.values[fieldOrigin])
	}
	declaration.unit.fail(errors.New("entries refer to each other in a circle"))
	return f, declaration
}

func hasScopes(language uint64) bool {
	switch language {
	case langCPlusPlus, langCPlusPlus03, langCPlusPlus11, langCPlusPlus14, langCPlusPlus17,
		langCPlusPlus20, langCPlusPlus23, langObjCPlusPlus, langD, langRust:
		return true
	}
	return false
}

// qualify puts the scopes around a declaration before its name. GCC gives no
// linkage name to what is static, local, or in an anonymous namespace.
func (n *namer) qualify(f *function, declaration reference) {
	parts, size := []string{f.name}, len(f.name)
	var (
		suffix           string
		inClass, isLocal bool
	)
	for len(parts) < maxQualifiers && size < maxString {
		s := declaration.enclosingScope()
		if s == nil {
			break
		}
		at := reference{declaration.unit, s.start}
		var outer function
		if outer, declaration = n.describe(at); declaration.unit == nil {
			break
		}
		switch {
		case s.tag == tagNamespace:
			outer.name = cmp.Or(outer.name, "(anonymous namespace)")
		case s.tag == tagSubprogram:
			isLocal = isLocal || inClass
		case isClass(s.tag) && (outer.name == "" || at.isInFunction()):
			l := n.label(at)
			outer.name = cmp.Or(outer.name, l.name)
			suffix = l.suffix + suffix
			isLocal = isLocal || l.isLambda
		}
		inClass = inClass || isClass(s.tag)
		parts = append(parts, cmp.Or(outer.name, "{unnamed type}"))
		size += len(outer.name)
	}
	f.isBare = len(parts) == 1 && (isCallOperator(f.name) || demangle.IsRustClosure(f.name))
	slices.Reverse(parts)
	f.name = strings.Join(parts, "::") + suffix
	if isLocal {
		f.numbered = f.name
	}
}

// numberRustClosures returns a legacy symbol with the numbers that only the names of a function and its scopes have.
func (n *namer) numberRustClosures(f *function, declaration reference) string {
	symbol := demangle.NumberRustClosure(f.linkageName, f.name)
	for i := 0; i < maxQualifiers && demangle.HasRustClosure(symbol); i++ {
		s := declaration.enclosingScope()
		if s == nil {
			break
		}
		declaration.pos = s.start
		outer, _ := n.describe(declaration)
		symbol = demangle.NumberRustClosure(symbol, outer.name)
	}
	return symbol
}

// nth returns Frame.Nth for a function that is inlined in physical.
func (n *namer) nth(inlined, physical reference) int {
	if n.bare[physical] == nil {
		n.bare[physical] = n.countBare(physical)
	}
	return max(n.bare[physical][inlined], 1)
}

// countBare numbers all the bare functions inlined in physical, sampled or not.
func (n *namer) countBare(physical reference) map[reference]int {
	numbers, counts := map[reference]int{}, map[string]int{}
	u := physical.unit
	table, c := u.abbrevs(), cursor.At(u.data, physical.pos)
	var e entry
	for depth := 0; c.Len() > 0; {
		if a := table.next(&c); a == nil {
			depth--
		} else {
			table.read(&c, a, &e)
			if a.hasChildren {
				depth++
			}
			if a.tag == tagInlinedSubroutine && e.has(fieldOrigin) {
				r := u.resolve(e.values[fieldOrigin])
				if f := n.function(r); f.isBare && numbers[r] == 0 {
					name := demangle.SourceName(f.name, demangle.Short)
					counts[name]++
					numbers[r] = counts[name]
				}
			}
		}
		if depth <= 0 {
			break
		}
	}
	return numbers
}
