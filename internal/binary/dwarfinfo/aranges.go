package dwarfinfo

// A unitSpan says which unit describes some code.
type unitSpan struct {
	span
	unit uint64 // offset
}

// readAranges reads .debug_aranges. It reports no damage, because whatever it
// misses is then found in the units themselves.
func (d *Data) readAranges() []unitSpan {
	var spans []unitSpan
	s := wholeSection(d.file, ".debug_aranges")
	for offset := uint64(0); offset < s.size; {
		data, c, offsetSize := s.record(offset)
		if !c.OK() {
			break
		}
		offset += uint64(len(data))
		version, unit, size, segmentSize := c.U16(), c.Uint(int(offsetSize)), int(c.U8()), c.U8()
		if version != 2 || size != 4 && size != 8 || segmentSize != 0 || unit >= d.main.info.size {
			continue
		}
		c.Skip(uint64(-c.Pos() & (2*size - 1)))
		// A discarded function can look like the terminator, so read to the end.
		for c.Len() >= 2*size {
			low, length := c.Uint(size), c.Uint(size)
			if s, ok := d.code.span(low, low+length); ok {
				spans = append(spans, unitSpan{s, unit})
			}
		}
	}
	return spans
}
