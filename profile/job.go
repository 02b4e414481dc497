package profile

import (
	"context"
	"errors"
	"fmt"

	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/aggregate/stitch"
	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/aggregate/verify"
	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/saved"
	"github.com/perfunwind/perfunwind/internal/symbolize"
)

// A job is one call of the library, while its binaries are open.
type job struct {
	settings
	*pipeline.Session
	ctx   context.Context
	final bool // there will be no second reading: this is it, or a recording is a stream

	takesSaved bool // an input may be a pprof profile
	saved      []saved.File
}

// A rereading is the error that ends a job when the samples have shown which
// of a path's builds a process ran. Knowing that, files can be walked again.
type rereading struct{ chosen find.Choices }

func (*rereading) Error() string { return "the recordings must be read again" }

// do runs f as a job, twice if the first asks for that. A bug of ours is an error, and does not end the caller's program.
func do[T any](ctx context.Context, opts Options, f func(*job) (T, error)) (result T, err error) {
	attempt := func(chosen find.Choices) error {
		s, err := opts.settings()
		if err != nil {
			return err
		}
		s.config.Search.Chosen = chosen
		j := &job{settings: s, Session: pipeline.New(ctx, s.config), ctx: ctx, final: chosen != nil}
		defer j.Close()
		result, err = f(j)
		return err
	}
	err = work.Catch(func() error {
		err := attempt(nil)
		if again, ok := errors.AsType[*rereading](err); ok {
			return attempt(again.chosen)
		}
		return err
	})
	return result, err
}

func (j *job) newTally() *tally.Tally {
	if j.stitch {
		return tally.New(j.config.Filter, stitch.New(j.Sites, j.config.Jobs))
	}
	return tally.New(j.config.Filter, nil)
}

// read hands a recording's samples to a sink.
func read[Note any](j *job, path string, sink pipeline.Sink[Note]) (pipeline.Recording, error) {
	recording, err := pipeline.Read(j.Session, path, sink)
	j.final = j.final || recording.Stream
	return recording, err
}

// verify has the stacks of a whole reading check their files. It fails if the filter left none, or with a *rereading.
func (j *job) verify(table *stacks.Table, unchecked func(*stacks.Stack) bool) (verify.Result, error) {
	if f := j.config.Filter; table.Len() == 0 && f.Active() {
		return verify.Result{}, f.NothingMatched()
	}
	files := verify.Files(table, j.Sites, unchecked)
	if chosen := j.Modules.Chosen(); len(chosen) > 0 && !j.final {
		return verify.Result{}, &rereading{chosen}
	}
	return files, nil
}

// name makes a profile of a table by naming its frames. The columns are left to the caller.
func (j *job) name(table *stacks.Table, program *module.Module) (*model.Profile, []symbolize.Usage, error) {
	opts := j.naming
	opts.Program = program
	names, usage, err := symbolize.Name(j.ctx, table, j.Sites, opts)
	if err != nil {
		return nil, nil, err
	}
	return &model.Profile{Stacks: table, Threads: j.Threads.All, Names: names}, usage, nil
}

func (j *job) serverErr() error {
	if client := j.config.Search.Debuginfod; client != nil {
		return client.Err()
	}
	return nil
}

// describe adds a recording's times and comments to a profile.
func describe(p *model.Profile, r *pipeline.Recording) {
	if start := r.Start(); p.Start.IsZero() || !start.IsZero() && start.Before(p.Start) {
		p.Start = start
	}
	p.Duration += r.Span.Duration() // as pprof merges
	if len(r.CommandLine) > 0 {
		p.Comments = append(p.Comments, text.Plain(r.Command()))
	}
	if r.Lost > 0 {
		p.Comments = append(p.Comments, "perf lost "+text.Count(r.Lost, "sample"))
	}
	for _, damage := range r.Damage {
		p.Comments = append(p.Comments, text.Plain(fmt.Sprint(damage)))
	}
}
