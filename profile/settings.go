package profile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// settings are Options that have been checked, in the terms of the stages.
type settings struct {
	config   pipeline.Config
	stitch   bool
	timeline bool
	naming   symbolize.Options
	hide     *regexp.Regexp // or nil
	roots    []model.Root
}

// maxJobs is more workers than can be kept busy.
const maxJobs = 256

// choose returns the place of an option's value among its choices, the first of which is the default.
func choose[T ~string](flag string, value T, choices ...T) (int, error) {
	i := slices.Index(choices, cmp.Or(value, choices[0]))
	if i < 0 {
		return 0, fmt.Errorf("--%s: %q is not one of %v", flag, value, choices)
	}
	return i, nil
}

func (o *Options) settings() (settings, error) {
	if o.Jobs < 0 {
		return settings{}, &OptionError{fmt.Errorf("--jobs: %d is negative", o.Jobs)}
	}
	chosen, filterErr := filter.New(filter.Spec(o.Filter))
	method, methodErr := choose("unwind", o.Unwind, UnwindAuto, UnwindDWARF, UnwindFP)
	level, levelErr := choose("symbolize", o.Symbolize, SymbolizeFull, SymbolizeFunctions, SymbolizeNone)
	style, styleErr := choose("demangle", o.Demangle, DemangleShort, DemangleFull, DemangleNone, DemangleTemplates)
	_, valueErr := choose("value", o.Value, ValueSamples, ValueWeight)
	hide, hideErr := o.hidePattern()
	roots, rootErr := o.roots()
	if err := cmp.Or(hideErr, rootErr, filterErr, methodErr, levelErr, styleErr, valueErr); err != nil {
		return settings{}, &OptionError{err}
	}
	if err := o.checkPaths(); err != nil {
		return settings{}, err
	}

	jobs := min(cmp.Or(o.Jobs, runtime.GOMAXPROCS(0)), maxJobs)
	progress := oneAtATime(o.Progress)
	s := settings{
		config: pipeline.Config{
			Search: o.search(progress), Filter: chosen, Method: walk.Method(method), Scan: o.Scan, NoKernel: o.NoKernel,
			Jobs: jobs, Warm: o.Symbolize != SymbolizeNone, Stdin: o.Stdin, Progress: progress,
		},
		stitch:   o.Stitch,
		timeline: o.Timeline,
		hide:     hide,
		roots:    roots,
		naming:   symbolize.Options{Level: symbolize.Level(level), Demangle: demangle.Style(style), Jobs: jobs},
	}
	if o.Stdin == nil {
		s.config.Stdin = os.Stdin
	}
	if progress != nil {
		s.naming.Progress = func(done, total int64) { progress("naming", done, total) }
	}
	return s, nil
}

func (o *Options) hidePattern() (pattern *regexp.Regexp, err error) {
	if o.Hide != "" {
		pattern, err = regexp.Compile(o.Hide)
	}
	if err != nil {
		return nil, fmt.Errorf("--hide: %w", err)
	}
	return pattern, nil
}

type progressFunc = func(stage string, done, total int64)

// oneAtATime makes a function safe to call concurrently, unless it is nil.
func oneAtATime(progress progressFunc) progressFunc {
	if progress == nil {
		return nil
	}
	var mu sync.Mutex
	return func(stage string, done, total int64) {
		mu.Lock()
		defer mu.Unlock()
		progress(stage, done, total)
	}
}

// search says where to look for files.
func (o *Options) search(progress progressFunc) find.Search {
	cache := cmp.Or(o.BuildIDDir, find.DefaultCache())
	servers := o.DebuginfodURLs
	if servers == nil {
		servers = debuginfod.EnvURLs()
	}
	return find.Search{
		SymFS: o.SymFS, DebugDirs: o.DebugDirs, BuildIDDir: cache,
		Kallsyms: o.Kallsyms, Vmlinux: o.Vmlinux, VDSOs: o.VDSOs, Debuginfod: debuginfod.New(servers, progress),
	}
}

// checkPaths catches a mistyped path, which would otherwise only cost names.
func (o *Options) checkPaths() error {
	for _, option := range []struct {
		flag  string
		isDir bool
		paths []string
	}{
		{"symfs", true, []string{o.SymFS}}, {"debug-dir", true, o.DebugDirs}, {"buildid-dir", true, []string{o.BuildIDDir}},
		{"kallsyms", false, []string{o.Kallsyms}}, {"vmlinux", false, []string{o.Vmlinux}}, {"vdso", false, o.VDSOs},
	} {
		for _, path := range option.paths {
			switch info, err := os.Stat(path); {
			case path == "":
			case err != nil:
				return fmt.Errorf("--%s %s: %w", option.flag, path, errors.Unwrap(err))
			case option.isDir && !info.IsDir():
				return fmt.Errorf("--%s %s: not a directory", option.flag, path)
			case !option.isDir && !info.Mode().IsRegular():
				return fmt.Errorf("--%s %s: not a regular file", option.flag, path)
			}
		}
	}
	return nil
}
