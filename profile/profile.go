// Package profile converts Linux perf recordings to pprof profiles, in one call.
//
// It unwinds the user stacks of "perf record --call-graph dwarf", or takes the
// chains of "--call-graph fp", and names every frame. A stack that does not reach
// its root ends in a frame "[incomplete: REASON]". No other program is run, and
// the network is used only if debuginfod servers are named: see Options.DebuginfodURLs.
package profile

import (
	"context"
	"errors"
	"io"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/aggregate/jitorder"
	"github.com/perfunwind/perfunwind/internal/aggregate/jvm"
	"github.com/perfunwind/perfunwind/internal/aggregate/roots"
	"github.com/perfunwind/perfunwind/internal/aggregate/tally"
	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/output/pprofenc"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/report/advice"
	"github.com/perfunwind/perfunwind/internal/saved"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Convert reads one or more recordings into one profile. The path "-" reads Options.Stdin.
//
// A path may also be a saved pprof profile, from any program, to which the
// filters apply as far as its labels allow.
//
// A recording that is damaged part-way, or whose binaries are missing, still
// gives a result: see its Stats.
func Convert(ctx context.Context, opts Options, paths ...string) (*Result, error) {
	if len(paths) == 0 {
		return nil, &OptionError{errors.New("no recording to convert")}
	}
	return do(ctx, opts, func(j *job) (*Result, error) {
		j.takesSaved = true
		t := j.newTally()
		if j.timeline {
			t.Timeline = new(model.Timeline)
		}
		c, err := j.convert(t, t, paths)
		if err != nil {
			return nil, err
		}
		var result *Result
		if c != nil {
			result = &Result{Stats: statsOf(advice.Assess(c)), profile: c.Profile, jobs: j.config.Jobs, value: opts.Value.folded()}
		}
		if len(j.saved) > 0 {
			result, err = mergeSaved(j.saved, result, opts, j.config.Jobs)
			if err != nil {
				return nil, err
			}
		}
		if j.hide != nil {
			result.profile.Hide(j.hide)
			result.saved = nil // which has those frames still
		}
		if j.roots != nil {
			if err := result.addRoots(j.roots); err != nil {
				return nil, err
			}
		}
		return result, nil
	})
}

// convert takes recordings through all stages. sink is t, or passes its samples on to t.
// It sets saved profiles aside if the job takes them, and returns nil if there was nothing else.
func (j *job) convert(sink pipeline.Sink[tally.StackPointers], t *tally.Tally, paths []string) (*advice.Conversion, error) {
	// Records to stacks.
	for _, path := range paths {
		recording, err := read(j, path, sink)
		if err == nil {
			t.End(recording)
			continue
		}
		file, err := j.readSaved(path, err)
		if err != nil {
			return nil, err
		}
		j.saved = append(j.saved, file)
	}
	if len(j.saved) == len(paths) {
		return nil, nil
	}

	// Passes over the distinct stacks.
	t.Stitch()
	files, err := j.verify(t.Stacks, nil)
	if err != nil {
		return nil, err
	}
	if t.InTimeOrder() {
		jitorder.Tell(t.Stacks, j.Sites)
	}
	jvm.Check(t.Stacks, j.Sites, t.JVMs)
	if j.config.Method != walk.Chain { // which is wanted as it is
		roots.Align(t.Stacks, j.Sites, j.Threads.All)
	}

	// Names.
	p, usage, err := j.name(t.Stacks, t.Program(files.Module))
	if err != nil {
		return nil, err
	}
	t.AddColumns(p, &j.Events)
	if t.Timeline != nil {
		t.Timeline.Finish()
		p.Timeline = t.Timeline
	}
	for i := range t.Recordings {
		describe(p, &t.Recordings[i].Recording)
	}

	// What reports are made from.
	return &advice.Conversion{
		Profile: p, Sites: j.Sites, FirstSamples: t.FirstSamples, Usage: usage, Recordings: t.Recordings, ServerErr: j.serverErr(),
		Method: j.config.Method, Stitched: j.stitch, Scanned: j.config.Scan, Named: j.naming.Level != symbolize.None,
	}, nil
}

// A Result is a finished profile. It holds no file open, and is safe for concurrent use.
type Result struct {
	Stats Stats

	profile *model.Profile
	saved   *pprof.Profile // what profile was made from, if that was read: it has labels that the model has not
	jobs    int
	value   fold.Value
}

// WriteTo writes the profile in pprof's format, gzipped.
func (r *Result) WriteTo(w io.Writer) (n int64, err error) {
	err = work.Catch(func() error {
		if r.saved != nil {
			n, err = saved.Write(w, r.saved)
			return err
		}
		n, err = pprofenc.Write(w, r.profile, r.jobs)
		return err
	})
	return n, err
}

// WriteFolded writes a line for each stack, as flame graph tools read them: its
// names from the root on, with ";" between, and the number that Options.Value chooses.
func (r *Result) WriteFolded(w io.Writer) error {
	return work.Catch(func() error { return fold.Write(w, r.profile, r.value, r.jobs) })
}

// Profile returns what WriteTo writes, as pprof's own type. Each call makes a new one, which the caller may change.
func (r *Result) Profile() (p *pprof.Profile, err error) {
	err = work.Catch(func() error {
		if r.saved != nil {
			p = r.saved.Copy()
			return nil
		}
		p, err = pprofenc.Build(r.profile, r.jobs)
		return err
	})
	return p, err
}

// Stats says how far a profile can be trusted.
type Stats struct {
	Samples  int64
	Complete int64 // samples whose stack reaches its root without a guess
	Guessed  int64 // samples whose stack needed Scan or Stitch
	Lost     int64 // samples that perf lost, which are not among the others
	// OffCPU is the time for which threads were blocked, where that was recorded.
	OffCPU time.Duration
	// Problems has those of whole recordings first, and then the others, the worst first.
	Problems []Problem
}

// A Problem is something that cost the profile samples, frames or names. Its texts are safe to print.
type Problem struct {
	Samples int64 // how many it touches; 0 for a problem with a whole recording
	What    string
	Remedy  string // may be empty
}

func statsOf(report *advice.Report) Stats {
	stats := Stats{Samples: report.Samples, Complete: report.Complete, Guessed: report.Guessed, Lost: report.Lost, OffCPU: report.OffCPU}
	for _, p := range report.Problems() {
		stats.Problems = append(stats.Problems, Problem(p))
	}
	return stats
}
