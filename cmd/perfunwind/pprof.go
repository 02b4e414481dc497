package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/driver"
	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/saved"
	"github.com/perfunwind/perfunwind/perfdata"
	"github.com/perfunwind/perfunwind/profile"
)

const pprofHelp = `perfunwind pprof is pprof itself, built in. A FILE is a recording or a saved profile; several merge.
With no report flag it asks for commands. Graphs need Graphviz, and -disasm needs objdump.

Usage:
  perfunwind pprof [pprof's flags] FILE...

Examples:
  perfunwind pprof -peek 'malloc$' perf.data
  perfunwind pprof -list parse_line --comm app perf.data
  perfunwind pprof -http :8080 cpu.pb.gz       listens on localhost only
`

// runPprof runs pprof's driver. c.files is the whole command line, since most flags are pprof's to define.
func runPprof(ctx context.Context, c *invocation, _ *output, status *status) error {
	sources := &pprofSources{c: c, status: status, profiles: map[string]*pprof.Profile{}}
	flags := newPprofFlags(c, func(files, bases []string) error { return sources.load(ctx, files, bases) })
	err := driver.PProf(&driver.Options{Flagset: flags, Fetch: sources, Writer: sources})
	switch {
	case c.help || c.version:
		return nil
	case flags.err != nil:
		return flags.err
	}
	return err
}

// pprofSources is the profiles that pprof is given. They are all read before it
// starts: it would go on without one that fails, and take a missing file for a URL.
type pprofSources struct {
	c        *invocation
	status   *status
	profiles map[string]*pprof.Profile
}

func (s *pprofSources) load(ctx context.Context, files, bases []string) error {
	s.c.files = slices.Concat(files, bases)
	s.status.quiet = s.c.quiet
	if s.c.quiet {
		s.status.clear()
	}
	for i, path := range s.c.files {
		p, err := s.read(ctx, path)
		switch {
		case i == 0 && len(files) > 1 && errors.Is(err, perfdata.ErrNotRecording):
			// pprof takes a binary before the profiles. It asks for this only if it is none.
		case err != nil && strings.Contains(path, "://"):
			return usagef("%s: perfunwind pprof reads files; download the profile first", path)
		case err != nil:
			return err
		default:
			makePlain(p)
			s.profiles[path] = p
		}
	}
	s.status.clear()
	return nil
}

func (s *pprofSources) read(ctx context.Context, path string) (*pprof.Profile, error) {
	result, err := profile.Convert(ctx, s.c.opts, path)
	if negative, ok := errors.AsType[*saved.NegativeError](err); ok {
		return negative.Profile, nil
	}
	if err != nil {
		return nil, err
	}
	s.status.clear()
	s.status.summarize(result.Stats, []string{path})
	return result.Profile()
}

// makePlain keeps a profile's names from acting on the terminal, to which pprof prints them as they are.
func makePlain(p *pprof.Profile) {
	plain := func(texts ...*string) {
		for _, t := range texts {
			*t = text.Plain(*t)
		}
	}
	for _, f := range p.Function {
		plain(&f.Name, &f.SystemName, &f.Filename)
	}
	for _, m := range p.Mapping {
		plain(&m.File, &m.BuildID)
	}
	for _, t := range p.SampleType {
		plain(&t.Type, &t.Unit)
	}
	for i := range p.Comments {
		plain(&p.Comments[i])
	}
	for _, sample := range p.Sample {
		for _, values := range sample.Label {
			for i := range values {
				plain(&values[i])
			}
		}
	}
}

// Fetch names no URL for the profile, so pprof saves no copy of it.
func (s *pprofSources) Fetch(path string, _, _ time.Duration) (*pprof.Profile, string, error) {
	p := s.profiles[path]
	if p == nil {
		return nil, "", errors.New("not a recording, a profile or a binary")
	}
	if i := slices.Index(s.c.files, path); slices.Contains(s.c.files[i+1:], path) {
		p = p.Copy() // pprof changes what it is given
	}
	return p, "", nil
}

// Open creates a file for a report, unless that would overwrite a recording or an input.
func (s *pprofSources) Open(path string) (io.WriteCloser, error) {
	if err := new(output).prepare(path, false, s.c.inputs()); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("writing the report: %w", err)
	}
	return file, nil
}
