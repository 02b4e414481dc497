package dwarfinfo

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// A function is what an entry and those it refers to say of a function.
type function struct {
	name, linkageName string
	startLine         int
}

// A namer makes the names of the functions that one unit refers to, each once.
type namer struct {
	language  uint64 // for the units that dwz makes, which state none
	functions map[reference]*function
	entry     entry
}

func newNamer(u *unit) *namer {
	return &namer{language: u.root.number(fieldLanguage), functions: map[reference]*function{}}
}

func (n *namer) function(r reference) *function {
	if f := n.functions[r]; f != nil {
		return f
	}
	f, declaration := n.describe(r)
	if f.linkageName == "" && f.name != "" && hasScopes(cmp.Or(declaration.unit.root.number(fieldLanguage), n.language)) {
		f.name = n.qualify(f.name, declaration)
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
func (n *namer) qualify(name string, declaration reference) string {
	parts, size := []string{name}, len(name)
	for len(parts) < maxQualifiers && size < maxString {
		s := declaration.enclosingScope()
		if s == nil {
			break
		}
		var outer function
		if outer, declaration = n.describe(reference{declaration.unit, s.start}); declaration.unit == nil {
			break
		}
		switch {
		case outer.name != "":
		case s.tag == tagNamespace:
			outer.name = "(anonymous namespace)"
		case len(parts) == 1 && strings.HasPrefix(name, "operator()"):
			outer.name = "{lambda}"
		default:
			outer.name = "{unnamed type}"
		}
		parts, size = append(parts, outer.name), size+len(outer.name)
	}
	slices.Reverse(parts)
	return strings.Join(parts, "::")
}
