package dwarfinfo

import (
	"cmp"
	"iter"
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// A scope is an entry in which a function can be declared.
type scope struct {
	start, end uint64
	tag        uint16
}

func isScope(tag uint16) bool {
	switch tag {
	case tagNamespace, tagModule, tagClassType, tagStructureType, tagUnionType, tagEnumerationType,
		tagSubprogram, tagLexicalBlock:
		return true
	}
	return false
}

// enclosingScope returns the innermost namespace, type or function around r, or nil.
// Entries do not point to their parents, so it descends from the root.
func (r reference) enclosingScope() (found *scope) {
	parent := r.unit.rootPos
	for range maxQualifiers {
		scopes := r.unit.scopesIn(parent)
		i, _ := slices.BinarySearchFunc(scopes, r.pos, func(s scope, pos uint64) int { return cmp.Compare(s.start, pos) })
		if i == 0 || r.pos >= scopes[i-1].end {
			break
		}
		s := &scopes[i-1]
		if parent = s.start; s.tag != tagLexicalBlock {
			found = s
		}
	}
	return found
}

func (r reference) isInFunction() bool {
	s := r.enclosingScope()
	return s != nil && s.tag == tagSubprogram
}

// scopesIn returns the scopes among the children of the entry at parent.
func (u *unit) scopesIn(parent uint64) []scope {
	u.scopesMu.Lock()
	defer u.scopesMu.Unlock()
	scopes, ok := u.scopes[parent]
	if !ok {
		if u.scopes == nil {
			u.scopes = map[uint64][]scope{}
		}
		scopes = u.readScopes(parent)
		u.scopes[parent] = scopes
	}
	return scopes
}

func (u *unit) readScopes(parent uint64) (scopes []scope) {
	u.walkBelow(parent, func(s scope, _ *entry) bool {
		scopes = append(scopes, s)
		return true
	}, func(a *abbrev) bool { return a.hasChildren && isScope(a.tag) })
	return scopes
}

// children yields each child of the entry at parent.
func (u *unit) children(parent uint64) iter.Seq2[scope, *entry] {
	return func(yield func(scope, *entry) bool) {
		u.walkBelow(parent, yield, func(*abbrev) bool { return true })
	}
}

// walkBelow yields the wanted children of the entry at parent, each once its end is known.
func (u *unit) walkBelow(parent uint64, yield func(scope, *entry) bool, wanted func(*abbrev) bool) {
	table, c := u.abbrevs(), cursor.At(u.data, parent)
	var childEntry, scratch entry
	var child scope
	for depth := 0; c.Len() > 0; {
		pos := uint64(c.Pos())
		a, e := table.next(&c), &scratch
		switch {
		case a == nil:
			depth--
		case depth == 1 && wanted(a):
			child = scope{start: pos, tag: a.tag}
			e = &childEntry
			table.read(&c, a, e)
		case a.hasChildren && a.fields.has(fieldSibling):
			table.read(&c, a, e)
		default:
			table.skip(&c, a, e)
		}
		if a != nil && a.hasChildren && (depth == 0 || !a.fields.has(fieldSibling) || !e.jumpToSibling(&c)) {
			depth++
		}
		if depth <= 0 {
			break
		}
		if depth == 1 && child.tag != 0 {
			child.end = uint64(c.Pos())
			if !yield(child, &childEntry) {
				return
			}
			child = scope{}
		}
	}
	u.fail(c.Err())
}
