//go:build !amd64 && !arm64

package prefetch

import "unsafe"

func stream(unsafe.Pointer, int) {}

func line(unsafe.Pointer) {}
