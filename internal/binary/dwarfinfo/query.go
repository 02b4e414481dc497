package dwarfinfo

// A query is the addresses that fall in one unit, and what is known of them.
type query struct {
	unit    *unit
	addrs   []uint64
	indexes []int // of addrs in the whole lookup

	// Set by findLines.
	lines     *lineTable
	positions []position // by address

	// Set by findCalls.
	calls     []call
	innermost []int32 // by address: an index in calls, or noCall
}

// find does one of a query's two halves. They can run side by side, since LTO can put a whole program in one unit.
func (q *query) find(half int) {
	if half == 0 {
		q.findCalls()
	} else {
		q.findLines()
	}
}

// repeats reports whether the i-th address has the same frames as the one before it.
func (q *query) repeats(i int) bool {
	return i > 0 && q.innermost[i] == q.innermost[i-1] && q.positions[i] == q.positions[i-1]
}

// makeFrames puts the query's results in their places in all.
func (q *query) makeFrames(all [][]Frame, inlines bool) {
	if q.positions == nil || q.innermost == nil {
		return
	}
	count := 0
	for i, innermost := range q.innermost {
		switch {
		case q.repeats(i):
		case inlines && innermost != noCall:
			count += 1 + int(q.calls[innermost].depth)
		default:
			count++
		}
	}
	frames := make([]Frame, 0, count)
	names := newNamer(q.unit)
	functions := make([]*function, len(q.calls))
	for i, index := range q.indexes {
		if q.repeats(i) {
			all[index] = all[q.indexes[i-1]]
			continue
		}
		start, at := len(frames), q.positions[i]
		for next := q.innermost[i]; next != noCall; {
			c := &q.calls[next]
			if inlines || c.caller == noCall {
				if functions[next] == nil {
					functions[next] = names.function(c.function)
				}
				f := functions[next]
				frames = append(frames, Frame{
					Name: f.name, LinkageName: f.linkageName, Numbered: f.numbered,
					File: q.lines.path(at), Line: int(at.line), StartLine: f.startLine,
				})
				if f.isBare && c.caller != noCall {
					frames[len(frames)-1].Nth = names.nth(c.function, q.calls[c.physical].function)
				}
			}
			next, at = c.caller, c.site
		}
		if q.innermost[i] == noCall && at.known {
			frames = append(frames, Frame{File: q.lines.path(at), Line: int(at.line)})
		}
		if end := len(frames); end > start {
			all[index] = frames[start:end:end]
		}
	}
}
