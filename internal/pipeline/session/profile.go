package session

import (
	"context"
	"fmt"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/symbolize"
)

// Profile names a table of the session's stacks, and describes its recordings. The columns are left to the caller.
func (s *Session) Profile(ctx context.Context, table *stacks.Table, opts symbolize.Options) (*model.Profile, []symbolize.Usage, error) {
	if s.Progress != nil {
		opts.Progress = func(done, total int64) { s.Progress("naming", done, total) }
	}
	names, usage, err := symbolize.Name(ctx, table, s.Sites, opts)
	if err != nil {
		return nil, nil, err
	}
	p := &model.Profile{Stacks: table, Threads: s.Threads.All, Names: names}
	comment := func(format string, args ...any) {
		p.Comments = append(p.Comments, text.Plain(fmt.Sprintf(format, args...)))
	}
	for _, r := range s.Recordings {
		if start := r.Start(); p.Start.IsZero() || !start.IsZero() && start.Before(p.Start) {
			p.Start = start
		}
		p.Duration += r.Duration() // as pprof merges
		if len(r.CommandLine) > 0 {
			comment("%s", r.Command())
		}
		if lost := r.Lost(); lost > 0 {
			comment("perf lost %s", text.Count(int64(lost), "sample"))
		}
		for _, damage := range r.Reader.Damage() {
			comment("%v", damage)
		}
	}
	return p, usage, nil
}
