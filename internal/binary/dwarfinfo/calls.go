package dwarfinfo

import (
	"errors"
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/cursor"
)

// A call is a function, or an inlined call, that holds one of a query's addresses.
type call struct {
	function reference
	site     position // in the caller
	caller   int32    // noCall for a physical function
	physical int32    // the outermost caller, or the call itself
	depth    int32    // how many callers there are
}

const noCall = -1

var errTooDeep = errors.New("entries are nested too deeply")

// findCalls finds the function and the inlined calls around each address.
func (q *query) findCalls() {
	if !q.unit.load() {
		return
	}
	w := callFinder{query: q, source: q.unit.withEntries(), missing: len(q.addrs)}
	q.innermost = slices.Repeat([]int32{noCall}, len(q.addrs))
	// GCC defines most functions at the top level, so first jump over all else.
	// Lambdas, members of local classes and nested functions need a closer look.
	if w.walk(true) && w.missing > 0 {
		w.walk(false)
	}
}

type callFinder struct {
	*query
	source  *unit // the query's unit, or the split unit that it stands for
	missing int   // addresses with no function yet
	entry   entry
	reader  spanReader
}

// walk goes through the entries until every address has its calls, and reports
// whether it jumped over any. In a hurry, it jumps wherever code is unlikely.
func (w *callFinder) walk(hurry bool) (jumped bool) {
	u, e := w.source, &w.entry
	table, c := u.abbrevs(), cursor.At(u.data, u.rootPos)
	current := int32(noCall) // the call whose children are being read
	var outer []int32        // the same, for each enclosing entry
	open := 0                // how many of those are calls
	for c.Len() > 0 && (w.missing > 0 || current != noCall || open > 0) {
		pos := c.Pos()
		a := table.next(&c)
		if a == nil {
			if len(outer) == 0 {
				break
			}
			if current, outer = outer[len(outer)-1], outer[:len(outer)-1]; current != noCall {
				open--
			}
			continue
		}
		inner := int32(noCall)
		hasCode := a.fields&(1<<fieldLowPC|1<<fieldRanges) != 0
		mayJump := hurry && a.fields.has(fieldSibling)
		switch {
		case hasCode && a.tag == tagSubprogram:
			table.read(&c, a, e)
			inner = w.match(pos, noCall)
		case hasCode && a.tag == tagInlinedSubroutine && current != noCall:
			table.read(&c, a, e)
			inner = w.match(pos, current)
		case a.tag == tagNamespace || a.tag == tagModule:
			table.skip(&c, a, e)
			mayJump = false
		case current != noCall && (a.tag == tagLexicalBlock || a.tag == tagTryBlock || a.tag == tagCatchBlock):
			table.skip(&c, a, e)
			inner = current
		case mayJump:
			table.read(&c, a, e)
		default:
			table.skip(&c, a, e)
		}
		if !a.hasChildren {
			continue
		}
		if mayJump && inner == noCall && e.jumpToSibling(&c) {
			jumped = true
			continue
		}
		if len(outer) == maxDepth {
			u.fail(errTooDeep)
			w.innermost = slices.Repeat([]int32{noCall}, len(w.addrs)) // a chain that is cut would be wrong
			return false
		}
		if current != noCall {
			open++
		}
		current, outer = inner, append(outer, current)
	}
	u.fail(c.Err())
	return jumped
}

// match gives the entry just read, at pos, those addresses of its caller that
// it covers. It returns the new call, or noCall if there are none.
func (w *callFinder) match(pos int, caller int32) int32 {
	u, e := w.source, &w.entry
	index, hit := int32(len(w.calls)), false
	for _, s := range w.reader.read(u, e) {
		i, _ := slices.BinarySearch(w.addrs, s.low)
		for ; i < len(w.addrs) && w.addrs[i] < s.high; i++ {
			w.reader.spent++
			switch owner := w.innermost[i]; {
			case caller == noCall && owner == noCall:
				w.missing--
			case caller != noCall && owner >= caller: // calls made since the caller lie within it
			default:
				continue
			}
			w.innermost[i], hit = index, true
		}
		if w.reader.spent > maxRangeEntries {
			break
		}
	}
	if !hit {
		return noCall
	}
	c := call{function: reference{u, uint64(pos)}, caller: caller, physical: index}
	if caller != noCall {
		c.physical = w.calls[caller].physical
		c.depth = w.calls[caller].depth + 1
		c.site = position{file: uint32(e.number(fieldCallFile)), line: uint32(e.number(fieldCallLine)), known: e.has(fieldCallFile)}
		// Going straight to the origin lets all calls of a function share its names.
		if e.has(fieldOrigin) && !e.has(fieldName) {
			c.function = u.resolve(e.values[fieldOrigin])
		}
	}
	w.calls = append(w.calls, c)
	return index
}
