package pipeline

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/perfunwind/perfunwind/perfdata"
)

// openReader opens a recording so that a silent pipe cannot outlast the context.
func (in *input) openReader(ctx context.Context, stdin io.Reader) (*perfdata.Reader, error) {
	// With no way to be cancelled, the reader may as well have the pipe itself, which is faster.
	direct := ctx.Done() == nil || in.info != nil && in.info.Mode().IsRegular()
	switch {
	case in.path == Stdin && direct:
		return in.readStream(stdin)
	case in.path == Stdin:
		return in.readStream(&cancellable{ctx: ctx, source: stdin})
	case direct || in.info == nil || in.info.IsDir():
		return perfdata.Open(in.path)
	}
	pipe, err := openPipe(ctx, in.path)
	if err != nil {
		return nil, err
	}
	in.pipe = pipe
	return in.readStream(&cancellable{ctx: ctx, source: pipe})
}

func (in *input) readStream(stream io.Reader) (*perfdata.Reader, error) {
	reader, err := perfdata.NewReader(stream)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.name(), err)
	}
	return reader, nil
}

// openPipe opens a FIFO, which waits for its writer, unless the context ends first.
func openPipe(ctx context.Context, path string) (*os.File, error) {
	type opened struct {
		file *os.File
		err  error
	}
	done := make(chan opened)
	go func() {
		file, err := os.Open(path)
		select {
		case done <- opened{file, err}:
		case <-ctx.Done():
			_ = file.Close()
		}
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case o := <-done:
		return o.file, o.err
	}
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
