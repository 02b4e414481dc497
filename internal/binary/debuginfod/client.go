// Package debuginfod fetches binaries and debug files by build id, with the
// settings and the cache of elfutils' client.
package debuginfod

import (
	"context"
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A Kind is one of the files that a server keeps for a build id.
type Kind string

// The kinds. A DebugInfo file has neither code nor .eh_frame.
const (
	DebugInfo  Kind = "debuginfo"
	Executable Kind = "executable"
)

// ErrNotFound means that every server answered, and none has the file.
var ErrNotFound = errors.New("not on any debuginfod server")

// A Client is safe for concurrent use. A nil Client finds nothing.
type Client struct {
	servers  []*server
	http     *http.Client
	header   http.Header
	progress func(what string, done, total int64)

	patience time.Duration // for a server's first sign of life
	stall    time.Duration // for an answer, and for each part of it
	maxTime  time.Duration // for one file
	maxSize  int64
	retries  int64                     // for one file, from each server
	keys     func() []crypto.PublicKey // for signatures

	turns sync.Map // by path, a channel that holds a value while the file is being fetched

	mu       sync.Mutex
	problems map[string]error // the first with each server or setting
}

// Fetch returns the path of a file in the cache, downloading it if need be.
// It is a whole ELF file of that kind, with that build id.
func (c *Client) Fetch(ctx context.Context, buildID []byte, kind Kind) (path string, err error) {
	if c == nil || len(buildID) == 0 {
		return "", ErrNotFound
	}
	dir, err := cacheDir()
	if err != nil {
		c.note("cache", err)
		return "", err
	}
	r := request{hex.EncodeToString(buildID), kind}
	path = filepath.Join(dir, r.id, string(kind))

	// Callers who want the same file take turns, so all but the first find it cached.
	entry, _ := c.turns.LoadOrStore(path, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}

	switch hit, miss := r.cached(dir, path); {
	case hit:
		return path, nil
	case miss:
		return "", ErrNotFound
	}
	if err := c.download(ctx, r, path); err != nil {
		return "", err
	}
	return path, nil
}

// download asks all the servers at once, and stores the first file that arrives whole and right.
func (c *Client) download(caller context.Context, r request, path string) error {
	if len(c.servers) == 0 {
		return c.Err()
	}
	ctx, cancel := context.WithTimeoutCause(caller, c.maxTime, fmt.Errorf("a file took longer than DEBUGINFOD_MAXTIME, %v", c.maxTime))
	defer cancel() // which ends the other requests and frees their connections
	answers := make(chan *transfer, len(c.servers))
	ask := func(s *server) { answers <- c.ask(ctx, s, r) }
	for _, s := range c.servers {
		go ask(s)
	}
	var failures []error
	retried := map[*server]int64{}
	for waiting := len(c.servers); waiting > 0; waiting-- {
		t := <-answers
		err := t.save(path)
		switch {
		case err == nil:
			return nil
		case caller.Err() != nil:
			return caller.Err()
		case retried[t.server] < c.retries && t.mayPass(err):
			retried[t.server]++
			waiting++
			go ask(t.server)
		case !errors.Is(err, ErrNotFound):
			c.note(t.server.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", t.server.name, err))
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	storeMiss(path)
	return ErrNotFound
}

// note keeps a problem for Err.
func (c *Client) note(subject string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.problems == nil {
		c.problems = map[string]error{}
	}
	if c.problems[subject] == nil {
		c.problems[subject] = fmt.Errorf("%s: %w", subject, err)
	}
}

// Err has a line for each server that failed a Fetch and each setting that was
// ignored, or is nil. Not having a file is no failure.
func (c *Client) Err() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, subject := range slices.Sorted(maps.Keys(c.problems)) {
		errs = append(errs, c.problems[subject])
	}
	return errors.Join(errs...)
}
