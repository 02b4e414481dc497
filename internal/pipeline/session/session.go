// Package session holds what the recordings of one run share, and opens each for replay.
package session

import (
	"context"
	"io"

	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Config is how to read and walk recordings.
type Config struct {
	Search       module.Search
	Filter       *filter.Filter
	Method       walk.Method
	Scan, Stitch bool
	NoKernel     bool
	Jobs         int
	// Warm says that frames will be named, so that loading names can start during the walk.
	Warm     bool
	Stdin    io.Reader
	Progress func(what string, done, total int64) // may be nil
}

// A Session is one run over one or more recordings.
type Session struct {
	Config
	Modules    *module.Set
	Sites      *walk.Sites
	Threads    space.Threads
	Recordings []*Recording

	ctx    context.Context
	stop   context.CancelFunc
	warmer *warmer
}

// New starts a session, which must be closed.
func New(ctx context.Context, config Config) *Session {
	s := &Session{Config: config, ctx: ctx}
	ctx, s.stop = context.WithCancel(ctx)
	s.Modules = module.NewSet(ctx, config.Search)
	s.warmer = &warmer{ctx: ctx, jobs: config.Jobs}
	s.Sites = walk.NewSites(s.Modules, config.Method, func(m *module.Module) {
		if config.Warm && config.Jobs > 1 && m.Kind != module.Opaque {
			s.warmer.add(m)
		}
	})
	return s
}

// Close releases all binaries.
func (s *Session) Close() {
	s.stop()
	defer s.Modules.Close()
	s.warmer.wait()
}
