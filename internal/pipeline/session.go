// Package pipeline turns recordings into streams of walked samples. Read opens a recording,
// replays it to a Sink and closes it; a Session holds what the recordings of one run share.
package pipeline

import (
	"context"
	"io"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/replay"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Config is how to read and walk recordings.
type Config struct {
	Search   find.Search
	Filter   *filter.Filter
	Method   walk.Method
	Scan     bool
	NoKernel bool
	Jobs     int
	// Warm says that frames will be named, so that loading names can start during the walk.
	Warm     bool
	Stdin    io.Reader
	Progress func(what string, done, total int64) // may be nil
}

// A Session is one run over one or more recordings.
type Session struct {
	Modules *module.Set
	Sites   *walk.Sites
	Threads space.Threads
	Events  EventNames

	config   Config
	ctx      context.Context
	stop     context.CancelFunc
	warmer   *warmer
	counters *replay.Counters // of the last recording, whose next piece may follow
}

// New starts a session, which must be closed.
func New(ctx context.Context, config Config) *Session {
	s := &Session{config: config, ctx: ctx}
	ctx, s.stop = context.WithCancel(ctx)
	s.Modules = module.NewSet(ctx, config.Search)
	s.warmer = &warmer{ctx: ctx, jobs: config.Jobs}
	s.Sites = walk.NewSites(s.Modules, config.Method, func(m *module.Module) {
		if config.Warm && config.Jobs > 1 && !m.IsOpaque() {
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
