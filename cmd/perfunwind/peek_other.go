//go:build !linux

package main

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// peek waits for the first bytes of a pipe or a socket, or for its end.
func peek(file *os.File) peeked {
	start := make([]byte, startSize)
	n, err := file.Read(start)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return peeked{start[:n], io.MultiReader(bytes.NewReader(start[:n]), file), err}
}
