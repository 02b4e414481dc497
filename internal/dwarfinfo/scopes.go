package dwarfinfo

import (
	"cmp"
	"slices"

	"github.com/perfunwind/perfunwind/internal/cursor"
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
	table, c := u.abbrevs(), cursor.At(u.data, parent)
	var e entry
	var child scope
	for depth := 0; c.Len() > 0; {
		pos := uint64(c.Pos())
		switch a := table.next(&c); {
		case a == nil:
			depth--
		case !a.hasChildren:
			table.skip(&c, a, &e)
		default:
			if depth == 1 {
				child = scope{start: pos, tag: a.tag}
			}
			if table.read(&c, a, &e); depth == 0 || !e.jumpToSibling(&c) {
				depth++
			}
		}
		if depth <= 0 {
			break
		}
		if depth == 1 && isScope(child.tag) {
			child.end = uint64(c.Pos())
			scopes, child = append(scopes, child), scope{}
		}
	}
	u.fail(c.Err())
	return scopes
}
