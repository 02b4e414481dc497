package dwarfinfo

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/cursor"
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
		s := declaration.scope()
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

// A scope is a namespace, type or function that has a function declared in it.
type scope struct {
	start, end uint64
	parent     int32 // or noScope
	tag        uint16
}

const noScope = -1

// scope returns the innermost scope around r, or nil.
// Entries do not point to their parents, so the first call reads the whole unit.
func (r reference) scope() *scope {
	u := r.unit
	u.scopesOnce.Do(u.readScopes)
	i, _ := slices.BinarySearchFunc(u.scopes, r.pos, func(s scope, pos uint64) int { return cmp.Compare(s.start, pos) })
	for i--; i != noScope; i = int(u.scopes[i].parent) {
		if r.pos < u.scopes[i].end {
			return &u.scopes[i]
		}
	}
	return nil
}

func (u *unit) readScopes() {
	table, c := u.abbrevs(), cursor.At(u.data, u.rootPos)
	var scratch entry
	var outer []int32 // the current scope outside each enclosing entry
	current := int32(noScope)
	var lastFunction uint64
	for c.Len() > 0 && len(outer) <= maxDepth {
		pos := uint64(c.Pos())
		a := table.next(&c)
		if a == nil {
			if len(outer) == 0 {
				break
			}
			closed := current
			if current, outer = outer[len(outer)-1], outer[:len(outer)-1]; closed == current {
				continue
			}
			if u.scopes[closed].end = pos; lastFunction <= u.scopes[closed].start {
				u.scopes = u.scopes[:closed]
			}
			continue
		}
		table.skip(&c, a, &scratch)
		if a.tag == tagSubprogram {
			lastFunction = pos
		}
		if !a.hasChildren {
			continue
		}
		outer = append(outer, current)
		switch a.tag {
		case tagNamespace, tagModule, tagClassType, tagStructureType, tagUnionType, tagEnumerationType, tagSubprogram:
			u.scopes = append(u.scopes, scope{start: pos, end: uint64(len(u.data)), parent: current, tag: a.tag})
			current = int32(len(u.scopes) - 1)
		}
	}
	u.fail(c.Err())
}
