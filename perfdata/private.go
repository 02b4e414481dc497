package perfdata

import "github.com/perfunwind/perfunwind/internal/base/cursor"

// MapsPrivately reports whether the record is of a mapping that is known to be MAP_PRIVATE. Only a RecordMmap2 says.
func (r *Record) MapsPrivately() bool {
	const flagsAt, mapType, mapPrivate = 60, 3, 2
	c := cursor.At(r.Body, flagsAt)
	return r.Type == RecordMmap2 && c.U32()&mapType == mapPrivate
}
