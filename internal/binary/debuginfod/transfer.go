package debuginfod

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// A transfer is one server's answer about one file.
type transfer struct {
	client  *Client
	server  *server
	request request
	what    string

	ctx      context.Context
	response *http.Response
	err      error // in place of a response

	done, total int64
}

// ask sends a request and waits for the answer to begin. The caller must end ctx.
func (c *Client) ask(ctx context.Context, s *server, r request) *transfer {
	t := &transfer{client: c, server: s, request: r, what: fmt.Sprintf("%s %.12s", r.kind, r.id), err: context.Cause(s.down)}
	if t.err != nil {
		return t
	}
	s.watch.Do(func() { go c.watchFirstAnswer(s) })
	ctx, cancel := context.WithCancelCause(ctx)
	unlink := context.AfterFunc(s.down, func() { cancel(context.Cause(s.down)) })
	context.AfterFunc(ctx, func() { unlink() })
	t.ctx = ctx

	defer t.stallTimer().Stop()
	t.response, t.err = c.get(ctx, s, s.base.JoinPath("buildid", r.id, string(r.kind)))
	if t.err != nil {
		if cause := context.Cause(ctx); cause != nil {
			t.err = cause
		} else if dial := (*net.OpError)(nil); s.heard.Err() == nil || errors.As(t.err, &dial) && dial.Op == "dial" {
			// A working server that drops one connection is still worth asking.
			t.err = fmt.Errorf("unreachable: %w", t.err)
			s.giveUp(t.err)
		}
	}
	return t
}

// stallTimer gives up on the server unless it is stopped in time, so that the
// files that are still to come do not each wait as long.
func (t *transfer) stallTimer() *time.Timer {
	return time.AfterFunc(t.client.stall, func() {
		t.server.giveUp(fmt.Errorf("sent nothing for DEBUGINFOD_TIMEOUT, %v", t.client.stall))
	})
}

// save stores the file at path.
func (t *transfer) save(path string) error {
	if t.err != nil {
		return t.err
	}
	defer t.response.Body.Close()
	switch t.response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return ErrNotFound
	default:
		return fmt.Errorf("HTTP status %d %s", t.response.StatusCode, http.StatusText(t.response.StatusCode))
	}
	// A compressed answer has no Content-Length.
	declared, _ := strconv.ParseInt(t.response.Header.Get("X-Debuginfod-Size"), 10, 64)
	t.total = max(t.response.ContentLength, declared, 0)
	defer func() { t.client.progress(t.what, t.done, t.done) }()

	// What is plainly something else, such as a proxy's login page, is not worth downloading.
	const elfMagic = "\x7fELF"
	contents := bufio.NewReader(t)
	magic, err := contents.Peek(len(elfMagic))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case string(magic) != elfMagic:
		return errors.New("sent something that is not an ELF file")
	}
	return t.request.store(path, contents, t.checkSignature)
}

func (t *transfer) checkSignature(path string) error {
	if !t.server.signs {
		return nil
	}
	return checkSignature(path, t.response.Header.Get("X-Debuginfod-IMASignature"), t.client.keys())
}

// mayPass reports whether asking again may help with the error from save: the connection broke, or the server was busy.
func (t *transfer) mayPass(err error) bool {
	if t.server.down.Err() != nil || t.ctx.Err() != nil {
		return false
	}
	return t.err != nil || t.response.StatusCode >= http.StatusInternalServerError ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*net.OpError))
}

// Read reads the file's contents within the limits, and reports progress.
func (t *transfer) Read(p []byte) (int, error) {
	timer := t.stallTimer()
	n, err := t.response.Body.Read(p)
	timer.Stop()
	t.done += int64(n)
	switch {
	case max(t.done, t.total) > t.client.maxSize:
		return 0, fmt.Errorf("a file is larger than DEBUGINFOD_MAXSIZE, %d bytes", t.client.maxSize)
	case errors.Is(err, io.EOF) && t.done < t.total:
		return 0, io.ErrUnexpectedEOF
	case err != nil && !errors.Is(err, io.EOF):
		return 0, cmp.Or(context.Cause(t.ctx), err)
	case t.done != t.total && n > 0:
		t.client.progress(t.what, t.done, t.total)
	}
	return n, err
}
