// Package chunked has a list that grows without copying, and so never needs much more memory than its items.
package chunked

const (
	chunkBits = 13
	chunkSize = 1 << chunkBits
)

// A List is a sequence of items, which never move. The zero value is empty.
type List[T any] struct {
	chunks []*[chunkSize]T
	len    int
}

// Len returns the number of items.
func (l *List[T]) Len() int { return l.len }

// At returns the item at an index below Len.
func (l *List[T]) At(i int) *T { return &l.chunks[i>>chunkBits][i&(chunkSize-1)] }

// Append adds an item at the end.
func (l *List[T]) Append(item T) {
	if l.len>>chunkBits == len(l.chunks) {
		l.chunks = append(l.chunks, new([chunkSize]T))
	}
	*l.At(l.len) = item
	l.len++
}
