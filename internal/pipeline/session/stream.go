package session

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/perfunwind/perfunwind/perfdata"
)

// openReader opens a recording so that a silent pipe cannot outlast the context.
// info is nil where the source is not a file, or is not there.
func (r *Recording) openReader(path string, info fs.FileInfo) (*perfdata.Reader, error) {
	s := r.session
	// With no way to be cancelled, the reader may as well have the pipe itself, which is faster.
	direct := s.ctx.Done() == nil || info != nil && info.Mode().IsRegular()
	switch {
	case path == Stdin && direct:
		return r.named(perfdata.NewReader(s.Stdin))
	case path == Stdin:
		return r.named(perfdata.NewReader(&cancellable{ctx: s.ctx, source: s.Stdin}))
	case direct || info == nil || info.IsDir():
		return perfdata.Open(path)
	}
	type opened struct {
		file *os.File
		err  error
	}
	done := make(chan opened)
	go func() {
		file, err := os.Open(path) // a FIFO waits here for its writer
		select {
		case done <- opened{file, err}:
		case <-s.ctx.Done():
			_ = file.Close()
		}
	}()
	select {
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case o := <-done:
		if r.pipe = o.file; o.err != nil {
			return nil, o.err
		}
		return r.named(perfdata.NewReader(&cancellable{ctx: s.ctx, source: r.pipe}))
	}
}

func (r *Recording) named(reader *perfdata.Reader, err error) (*perfdata.Reader, error) {
	if err != nil {
		err = fmt.Errorf("%s: %w", r.Name, err)
	}
	return reader, err
}

// A cancellable is a reader that gives up on a read when its context ends.
type cancellable struct {
	ctx    context.Context
	source io.Reader
	buffer []byte // its own, since a read that was given up on may still write to it
}

func (c *cancellable) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	if len(c.buffer) < len(p) {
		c.buffer = make([]byte, len(p))
	}
	var (
		n    int
		err  error
		done = make(chan struct{})
	)
	go func(buffer []byte) {
		defer close(done)
		n, err = c.source.Read(buffer)
	}(c.buffer[:len(p)])
	select {
	case <-done:
		return copy(p, c.buffer[:n]), err
	case <-c.ctx.Done():
		return 0, context.Cause(c.ctx)
	}
}

// IsStream reports whether the recording can be read only once.
func (r *Recording) IsStream() bool { return r.written.IsZero() || r.Name == "stdin" }
