// Package prefetch asks the CPU to bring memory into its cache, and does not
// wait for it. Go can say that only in assembly; without that, it does nothing.
package prefetch

import "unsafe"

// Bytes prefetches a slice, which must not be empty.
func Bytes(b []byte) { lines(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }

// Value prefetches the start of a value.
func Value[T any](p *T) { lines(unsafe.Pointer(p), 1) }
