package profile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/saved"
	"github.com/perfunwind/perfunwind/perfdata"
)

// readSaved reads as a pprof profile an input that failed as a recording, with cause.
func (j *job) readSaved(path string, cause error) (saved.File, error) {
	if !errors.Is(cause, perfdata.ErrNotRecording) {
		return saved.File{}, cause
	}
	var (
		name   = path
		source io.Reader
		stream interface{ Content() io.Reader }
	)
	file, _ := j.config.Stdin.(*os.File)
	switch {
	case path == pipeline.Stdin && errors.As(cause, &stream):
		name = "stdin"
		source = stream.Content()
		j.final = true
	case path == pipeline.Stdin && isRegular(file.Stat()):
		name = "stdin"
		source = io.NewSectionReader(file, 0, 1<<62)
	case path != pipeline.Stdin && isRegular(os.Stat(path)):
		opened, err := os.Open(path)
		if err != nil {
			return saved.File{}, err
		}
		defer opened.Close()
		source = opened
	case errors.As(cause, &stream):
		return saved.File{}, fmt.Errorf("%w; a pprof profile must be a file, or stdin", cause)
	default:
		return saved.File{}, cause
	}
	p, err := saved.Read(source)
	switch {
	case errors.Is(err, saved.ErrNotProfile):
		return saved.File{}, cause
	case err != nil:
		return saved.File{}, fmt.Errorf("%s: %w", name, err)
	}
	if !j.takesSaved {
		return saved.File{}, fmt.Errorf("%w, but a pprof profile; this needs the recording that it was made from", cause)
	}
	return saved.File{Name: name, Profile: p}, nil
}

func isRegular(info os.FileInfo, err error) bool { return err == nil && info.Mode().IsRegular() }

// mergeSaved makes one result of saved profiles and, unless it is nil, of what the recordings gave.
func mergeSaved(files []saved.File, recorded *Result, opts Options, jobs int) (*Result, error) {
	if err := opts.checkForSaved(); err != nil {
		return nil, fmt.Errorf("%s: %w", files[0].Name, err)
	}
	var nothingMatched error
	for _, file := range files {
		spec := filter.Spec(opts.Filter)
		f, err := filter.New(spec)
		if err != nil {
			return nil, err
		}
		if f.Active() {
			if err := saved.Filter(file.Profile, spec, f); err != nil {
				return nil, fmt.Errorf("%s: %w", file.Name, err)
			}
			nothingMatched = cmp.Or(nothingMatched, f.NothingMatched())
		}
		if opts.NoKernel {
			saved.DropKernel(file.Profile)
		}
	}
	hasSamples := func(f saved.File) bool { return len(f.Sample) > 0 }
	if nothingMatched != nil {
		files = slices.DeleteFunc(files, func(f saved.File) bool { return !hasSamples(f) })
		if len(files) == 0 && recorded == nil {
			return nil, nothingMatched
		}
		for i := range files {
			files[i].Profile = files[i].Compact() // so that no name of what was left out is passed on
		}
	}
	if recorded != nil {
		p, err := recorded.Profile()
		if err != nil {
			return nil, err
		}
		files = append(files, saved.File{Name: "what was recorded", Profile: p})
	}

	merged, err := saved.Merge(files)
	if err != nil {
		return nil, err
	}
	p, err := saved.Model(merged)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files[0].Name, err)
	}
	result := &Result{Stats: savedStats(saved.Count(merged)), profile: p, saved: merged, jobs: jobs, value: opts.Value.folded()}
	if recorded != nil {
		result.Stats.Lost = recorded.Stats.Lost
		result.Stats.Problems = recorded.Stats.Problems
	}
	if shown := p.Columns[p.Default]; opts.Value == "" && shown.Unit == "bytes" {
		result.value = fold.Weight
	}
	return result, nil
}

// checkForSaved refuses the options that say how to unwind or to name, since that has been done.
func (o *Options) checkForSaved() error {
	for _, option := range []struct {
		flag  string
		isSet bool
	}{
		{"unwind", cmp.Or(o.Unwind, UnwindAuto) != UnwindAuto}, {"scan", o.Scan}, {"stitch", o.Stitch},
		{"symbolize", cmp.Or(o.Symbolize, SymbolizeFull) != SymbolizeFull}, {"demangle", cmp.Or(o.Demangle, DemangleShort) != DemangleShort},
	} {
		if option.isSet {
			return fmt.Errorf("--%s needs the recording: a saved profile has its stacks and names already", option.flag)
		}
	}
	return nil
}

func savedStats(counts saved.Counts) Stats {
	stats := Stats{Samples: counts.Samples, Complete: counts.Complete, Guessed: counts.Guessed, OffCPU: counts.OffCPU}
	for _, reason := range slices.Sorted(maps.Keys(counts.Incomplete)) {
		stats.Problems = append(stats.Problems, Problem{Samples: counts.Incomplete[reason], What: text.Plain(reason)})
	}
	slices.SortStableFunc(stats.Problems, func(a, b Problem) int { return cmp.Compare(b.Samples, a.Samples) })
	return stats
}
