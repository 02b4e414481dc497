// Package prefetch asks the CPU to bring memory into its cache, and does not
// wait for it. Go can say that only in assembly; without that, it does nothing.
package prefetch

import "unsafe"

// Once prefetches bytes that will be read once, so that they push little else out.
func Once(b []byte) { stream(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }

// Value prefetches the start of a value.
func Value[T any](p *T) { line(unsafe.Pointer(p)) }
