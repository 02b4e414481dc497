package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/output/fold"
	"github.com/perfunwind/perfunwind/internal/pipeline/filter"
	"github.com/perfunwind/perfunwind/internal/pipeline/session"
	"github.com/perfunwind/perfunwind/internal/symbolize"
	"github.com/perfunwind/perfunwind/internal/symbolize/demangle"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// Unwind is which ways of unwinding to use.
type Unwind string

// The ways to unwind.
const (
	UnwindAuto  Unwind = "auto"  // the best method for each frame; the default
	UnwindDWARF Unwind = "dwarf" // unwind tables only
	UnwindFP    Unwind = "fp"    // the plain frame-pointer chain only
)

// Symbolize is how much to say of each frame.
type Symbolize string

// The levels of detail.
const (
	SymbolizeFull      Symbolize = "full"      // functions, files, lines and inlined calls; the default
	SymbolizeFunctions Symbolize = "functions" // no inlined calls
	SymbolizeNone      Symbolize = "none"      // addresses, for pprof to name later
)

// Demangle is how to show C++ and Rust names.
type Demangle string

// The styles of name.
const (
	DemangleShort     Demangle = "short"     // no parameter or template lists; the default
	DemangleTemplates Demangle = "templates" // template arguments, but no parameter lists
	DemangleFull      Demangle = "full"
	DemangleNone      Demangle = "none"
)

// Value is what a folded line counts. By default that is its samples where
// each event's samples all have one period, and else its weight.
type Value string

// The values.
const (
	ValueSamples Value = "samples"
	ValueWeight  Value = "weight" // the sum of the samples' periods
)

func (v Value) folded() fold.Value {
	switch v {
	case ValueSamples:
		return fold.Samples
	case ValueWeight:
		return fold.Weight
	}
	return fold.Auto
}

// Options says how to convert. The zero value is the command's defaults, and
// each field is the flag of the same name.
type Options struct {
	Unwind    Unwind
	Symbolize Symbolize
	Demangle  Demangle
	Value     Value
	// Scan and Stitch guess past a broken stack. Stacks that needed them are marked.
	Scan, Stitch bool

	// SymFS is the recorded machine's root, and DebugDirs more places to look for binaries and debug files.
	SymFS     string
	DebugDirs []string
	// BuildIDDir is perf's cache. It defaults to $PERF_BUILDID_DIR, and then to ~/.debug.
	BuildIDDir string
	// Kallsyms, Vmlinux and VDSOs are files of the recorded machine's kernel.
	Kallsyms, Vmlinux string
	VDSOs             []string

	Filter Filter
	// NoKernel drops kernel frames, which leaves their cost on the user frame.
	NoKernel bool

	// Jobs is the number of workers, by default one for each CPU. The result does not depend on it.
	Jobs int
	// Stdin is what the path "-" reads, by default os.Stdin. If the context ends while
	// a Read is blocked, the conversion returns at once, and that one Read is left to finish.
	Stdin io.Reader
	// Progress, if set, is called often, by one goroutine at a time. total is 0 where it is not known.
	Progress func(stage string, done, total int64)

	chosen module.Choices
}

// Filter chooses samples, with the spellings of perf report. An empty field takes all.
type Filter struct {
	PID, TID string // "12,40-45"
	Comm     string // "nginx,sh"
	CPU      string // "0,2-3"
	Event    string // "cycles,off-cpu"
	Time     string // "12.5,13.5" in seconds, or "0%-10%", or "10%/2"
}

// An OptionError is an option that makes no sense, whatever the recording.
type OptionError struct{ cause error }

func (e *OptionError) Error() string { return e.cause.Error() }

// maxJobs is more workers than can be kept busy.
const maxJobs = 256

// choose returns the place of an option's value among its choices, the first of which is the default.
func choose[T ~string](err *error, flag string, value T, choices ...T) int {
	i := slices.Index(choices, cmp.Or(value, choices[0]))
	if i < 0 && *err == nil {
		*err = fmt.Errorf("--%s: %q is not one of %v", flag, value, choices)
	}
	return max(i, 0)
}

// run calls f with a session. A bug of ours is an error, and does not end the caller's program.
func (o *Options) run(ctx context.Context, f func(*session.Session, symbolize.Options) error) error {
	return work.Catch(func() error {
		s, naming, err := o.start(ctx)
		if err != nil {
			return err
		}
		defer s.Close()
		return f(s, naming)
	})
}

// start checks the options and opens a session with them.
func (o *Options) start(ctx context.Context) (*session.Session, symbolize.Options, error) {
	chosen, err := filter.New(filter.Spec(o.Filter))
	config := session.Config{
		Method: walk.Method(choose(&err, "unwind", o.Unwind, UnwindAuto, UnwindDWARF, UnwindFP)),
		Filter: chosen, Scan: o.Scan, Stitch: o.Stitch, NoKernel: o.NoKernel, Stdin: o.Stdin,
		Jobs: min(cmp.Or(o.Jobs, runtime.GOMAXPROCS(0)), maxJobs),
	}
	naming := symbolize.Options{
		Level:    symbolize.Level(choose(&err, "symbolize", o.Symbolize, SymbolizeFull, SymbolizeFunctions, SymbolizeNone)),
		Demangle: demangle.Style(choose(&err, "demangle", o.Demangle, DemangleShort, DemangleFull, DemangleNone, DemangleTemplates)),
		Jobs:     config.Jobs,
	}
	if o.Value != "" {
		choose(&err, "value", o.Value, ValueSamples, ValueWeight)
	}
	if o.Jobs < 0 {
		err = fmt.Errorf("--jobs: %d is negative", o.Jobs)
	}
	if err != nil {
		return nil, naming, &OptionError{err}
	}
	if err := o.checkPaths(); err != nil {
		return nil, naming, err
	}

	if config.Stdin == nil {
		config.Stdin = os.Stdin
	}
	if o.Progress != nil {
		var mu sync.Mutex
		config.Progress = func(stage string, done, total int64) {
			mu.Lock()
			defer mu.Unlock()
			o.Progress(stage, done, total)
		}
	}
	config.Warm = naming.Level != symbolize.None
	config.Search = module.Search{
		SymFS: o.SymFS, DebugDirs: o.DebugDirs, BuildIDDir: cmp.Or(o.BuildIDDir, os.Getenv("PERF_BUILDID_DIR")),
		Kallsyms: o.Kallsyms, Vmlinux: o.Vmlinux, VDSOs: o.VDSOs, Debuginfod: debuginfod.FromEnv(config.Progress),
		Chosen: o.chosen,
	}
	if home, err := os.UserHomeDir(); err == nil && config.Search.BuildIDDir == "" {
		config.Search.BuildIDDir = filepath.Join(home, ".debug")
	}
	return session.New(ctx, config), naming, nil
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
