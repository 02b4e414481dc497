package profile

import (
	"io"

	"github.com/perfunwind/perfunwind/internal/output/fold"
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
	// BuildIDDir is perf's cache. It defaults to $PERF_BUILDID_DIR, then to buildid.dir in ~/.perfconfig, then to ~/.debug.
	BuildIDDir string
	// Kallsyms, Vmlinux and VDSOs are files of the recorded machine's kernel.
	Kallsyms, Vmlinux string
	VDSOs             []string
	// DebuginfodURLs are the servers to ask for binaries and debug files. It has no flag:
	// nil stands for those in $DEBUGINFOD_URLS, and an empty slice for none.
	DebuginfodURLs []string

	Filter Filter
	// NoKernel drops kernel frames, which leaves their cost on the user frame.
	NoKernel bool
	// Hide is a regular expression. Convert leaves out the frames whose function
	// or binary's path matches it, and their cost stays with their callers.
	Hide string
	// Root lists the frames that Convert puts above each stack, the outermost first: any of "comm,pid,thread,cgroup".
	Root string

	// Timeline keeps each sample's time, in 24 bytes, for WriteFirefox, WriteScript, WriteHTML and Top by time. It has no flag.
	Timeline bool

	// Jobs is the number of workers, by default one for each CPU. The result does not depend on it.
	Jobs int
	// Stdin is what the path "-" reads, by default os.Stdin. If the context ends while
	// a Read is blocked, the conversion returns at once, and that one Read is left to finish.
	Stdin io.Reader
	// Progress, if set, is called often, by one goroutine at a time. total is 0 where it is not known.
	Progress func(stage string, done, total int64)
}

// Filter chooses samples, with the spellings of perf report. An empty field takes all.
type Filter struct {
	PID, TID string // "12,40-45"
	Comm     string // "nginx,sh"
	CPU      string // "0,2-3"
	Event    string // "cycles,off-cpu"
	Time     string // "12.5,13.5" in seconds, "+6,+7" from the first sample, "0%-10%", or "10%/2"
	DSO      string // "libc.so.6,[kernel.kallsyms]": the binary of the sampled address, by name or path
	Cgroup   string // "system.slice/nginx.service", with the cgroups below it
}

// An OptionError is an option that makes no sense, whatever the recording.
type OptionError struct{ cause error }

func (e *OptionError) Error() string { return e.cause.Error() }
