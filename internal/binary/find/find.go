// Package find looks for the files that a recording's code came from, and shows that they are the ones that ran.
// Of the packages that deal with binaries, it alone touches the file system, /proc and, through debuginfod, the network.
//
// A file is checked by its build id and its inode when it is opened and, unless those prove it, by the samples after the walk.
package find

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/clock"
	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Search says where to look for files.
type Search struct {
	SymFS      string
	DebugDirs  []string
	BuildIDDir string
	Kallsyms   string
	Vmlinux    string
	VDSOs      []string
	Debuginfod *debuginfod.Client // may be nil
	// CopyLimit is how many bytes may be copied to temporary files, so that the binaries of
	// a live stream outlast being written over. No file may take more than a quarter. 0 means 256 MiB.
	CopyLimit int64
	// Chosen is what an earlier reading of the same recordings found: see Finder.Chosen.
	Chosen Choices
}

// A Finder finds the files of one or more recordings, and keeps them open.
type Finder struct {
	ctx        context.Context
	search     Search
	host       func() host
	recordings int
	chosen     Choices
	unlinked   func() map[string][]unlinked
	// Of the files that are held:
	descriptors atomic.Int32
	copiedBytes int64

	mu       sync.Mutex
	binaries map[binaryKey]*sharedBinary
	closes   []func()
}

// New returns a finder. The context ends its downloads.
func New(ctx context.Context, search Search) *Finder {
	return &Finder{
		ctx: ctx, search: search, host: sync.OnceValue(readHost), unlinked: sync.OnceValue(listUnlinked),
		chosen: Choices{}, binaries: map[binaryKey]*sharedBinary{},
	}
}

func (f *Finder) onClose(closeFile func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closes = append(f.closes, closeFile)
}

// Close unmaps all files. Nothing read from them may be used afterwards.
func (f *Finder) Close() {
	for _, closeFile := range f.closes {
		closeFile()
	}
	f.closes = nil
}

// An Origin is what the file system says of a recording. It is zero for a stream.
type Origin struct {
	Dir              string
	Created, Written time.Time
}

// A Recording is what one recording says of where and when its files were used.
type Recording struct {
	finder  *Finder
	reader  *perfdata.Reader
	arch    frame.Arch
	number  int       // among the finder's recordings, from 1
	dir     string    // where the recording lies, or ""
	written time.Time // when it was last written, or zero
	wall    clock.Clock
	cycles  perfdata.Clock

	paths      map[string]*pathUse
	archives   map[FileKey][]member
	held       map[FileKey]*held // the latest version of each whole file
	lastMapper int32             // the process that mapped a file last

	kernel   atomic.Pointer[Kernel]
	kallsyms func() *Kallsyms
}

// Recording adds a recording.
func (f *Finder) Recording(reader *perfdata.Reader, origin Origin) *Recording {
	f.recordings++
	r := &Recording{
		finder: f, reader: reader, arch: reader.Arch(), number: f.recordings, dir: origin.Dir, written: origin.Written,
		cycles: reader.Clock(), paths: map[string]*pathUse{}, archives: map[FileKey][]member{}, held: map[FileKey]*held{},
	}
	r.wall = clock.Clock{
		Zero: reader.Boot, Local: reader.Hostname != "" && !r.isForeign(), Created: origin.Created, Written: origin.Written,
		First: reader.FirstSample, Last: reader.LastSample,
		Monotonic: slices.ContainsFunc(reader.Events, func(e *perfdata.Event) bool { return e.NamedClock }),
	}
	r.kallsyms = sync.OnceValue(r.findKallsyms)
	return r
}

func (r *Recording) isStream() bool { return r.written.IsZero() }
