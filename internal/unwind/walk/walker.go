package walk

import (
	"math"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Input is a sample and the state of its process when it was taken.
type Input struct {
	Record perfdata.Record
	Space  *space.Space
	Kernel *space.Kernel
	// UserChain is the user part of a call chain that the kernel deferred.
	UserChain perfdata.Words
}

// Guess says how a stack was completed, if by a guess.
type Guess uint8

// The guesses.
const (
	Scanned Guess = 1 << iota
	Stitched
)

// Outcome is how a walk went.
type Outcome struct {
	End   frame.End
	Guess Guess
	User  int // the index in Walker.Frames of the first user frame
}

// A Step is a frame that a walk passed, and its registers.
type Step struct {
	Site    uint32
	Core    frame.Core
	Scanned bool // it was found by scanning
	Gap     bool // it stands for frames that were passed over, and has no registers
}

// A Walker walks samples for one goroutine, several side by side. Once its caches are warm it does not allocate.
type Walker struct {
	*lane // the sample in hand

	Track    bool // keep Steps
	Scan     bool // guess where nothing else gives the next frame
	NoKernel bool

	decoded Sample
	sites   *Sites
	kernel  frame.Arch // the recording's
	onX86   bool

	// The first lanes, as many as are busy, have walks under way.
	lanes   [numLanes]*lane
	running [numLanes]*dwarfunwind.Lane // the same
	busy    int
	turn    int                   // the lane to step first
	next    *lane                 // has been loaded, and waits for its memory
	caches  [2]*dwarfunwind.Cache // by kind of site

	habits    [numHabits]habit
	adder     adder
	spans     [1 << spanBits]span
	facts     []facts // by site id
	rows      map[uint32]*dwarfunwind.Row
	opinions  map[uint32]*dwarfunwind.Row
	likely    map[uint32]*dwarfunwind.Rule
	functions map[function]uint32 // numbers them for facts
	repairs   map[[2]uint32]uint32
	reached   map[[2]uint32]reach
	callers   map[[2]uint32]bool
	layouts   map[*module.Module]*fpwalk.Layout
}

// NewWalker returns a walker for a recording whose kernel has the given architecture.
func (s *Sites) NewWalker(kernel frame.Arch) *Walker {
	w := &Walker{
		sites: s, kernel: kernel, onX86: kernel == frame.AMD64 || kernel == frame.I386,
		rows: map[uint32]*dwarfunwind.Row{}, repairs: map[[2]uint32]uint32{},
		opinions: map[uint32]*dwarfunwind.Row{}, likely: map[uint32]*dwarfunwind.Rule{},
		callers:   map[[2]uint32]bool{},
		functions: map[function]uint32{}, reached: map[[2]uint32]reach{}, layouts: map[*module.Module]*fpwalk.Layout{},
	}
	for i := range w.lanes {
		w.lanes[i] = new(lane)
		w.running[i] = &w.lanes[i].Lane
	}
	w.next = new(lane)
	w.caches = [...]*dwarfunwind.Cache{Return: &s.caches[Return], Exact: &s.caches[Exact]}
	return w
}

// Load decodes a sample and takes it in hand. It must stay in place while it is walked.
func (w *Walker) Load(in *Input) {
	l := w.lanes[w.busy]
	w.lane, l.in, l.Frames, l.user = l, in, l.Frames[:0], 0
	if l.space != in.Space {
		l.Region.Size = 0
	}
	if l.whole = in.Record.Type == perfdata.RecordSample && in.Record.Sample(&l.Sample); !l.whole {
		l.Sample = perfdata.Sample{Period: in.Record.Event.Period} // its own could be anything
	}
	l.arch, l.hasCopy = l.Sample.UserCore(w.kernel, &l.sampled)
	l.hasCopy = l.hasCopy && in.Record.Event.Has(perfdata.SampleStackUser)
	l.abi, l.Mask, l.Back = l.arch.ABI(), math.MaxUint64, back(l.arch)
	if w.kernel == frame.ARM64 {
		l.Mask = in.Space.AddressMask
	}
	l.Stack.Base, l.Stack.Data, l.Stack.WordSize, l.Stack.Full = l.sampled.SP, l.Sample.Stack, l.abi.WordSize, l.Sample.StackFull
}

// HasCopy reports whether the sample has user registers and came with a copy of the stack, however short.
func (w *Walker) HasCopy() bool { return w.hasCopy }

// Registers returns the sample's user registers and their architecture.
func (w *Walker) Registers() (arch frame.Arch, regs frame.Regs) {
	arch = w.Sample.UserRegs(w.kernel, &regs)
	return arch, regs
}

// rootDepth is how many frames can lie beyond a root: those of libc and the program's entry.
const rootDepth = 4

// Outcome says how the walk in hand went.
func (w *Walker) Outcome() Outcome {
	if w.MarkedAt > 0 && len(w.Frames)-w.MarkedAt <= rootDepth {
		w.end = frame.Root
	}
	return Outcome{End: w.end, Guess: w.guess, User: w.user}
}

// Unwind replaces the user frames of the sample in hand with those that a method finds in its stack copy.
func (w *Walker) Unwind(method Method) Outcome {
	w.Frames = w.Frames[:w.user]
	w.begin()
	for w.end = w.startCopy(method); w.end == frame.Continue; {
		w.end = w.advance()
	}
	return w.Outcome()
}

// start walks the sample in hand until it ends, or the cache can take over.
func (w *Walker) start() frame.End {
	if w.begin(); !w.whole {
		return frame.BadSample
	}
	in, sample := w.in, &w.Sample
	mode, event := in.Record.Mode(), in.Record.Event
	if event.IsOffCPU() {
		if wait, ok := sample.OffCPU(); ok {
			sample.Callchain, sample.Period, mode = wait.Callchain, wait.Nanoseconds, perfdata.User
		}
	}
	if mode == perfdata.User && len(sample.Callchain) == 0 && w.hasCopy {
		return w.startCopy(w.sites.method) // the common case, which needs none of the rest
	}
	chains := sample.Chains(mode)
	if chains.Deferred {
		chains.User = in.UserChain
	}
	if mode.IsGuest() || mode == perfdata.Hypervisor {
		// The registers and the user chain are those of the host's process.
		w.Frames = append(w.Frames, w.sites.entry(Site{Module: w.sites.foreign, Kind: Function}).ID)
		w.user = len(w.Frames)
		return frame.Root
	}
	inKernel := mode == perfdata.Kernel
	if !w.NoKernel {
		w.kernelFrames(chains.Kernel, inKernel)
	}
	switch w.user = len(w.Frames); {
	case w.hasCopy && (len(sample.Stack) > 0 || chains.User.Len() < 2):
		return w.startCopy(w.sites.method)
	case event.LBRStacks:
		return w.branchStack(chains.User, inKernel)
	case chains.User.Len() > 0:
		return w.explainChain(w.recordedChain(chains))
	case w.kernel == frame.UnknownArch && sample.HasUserRegs() && event.Has(perfdata.SampleStackUser):
		if !inKernel && event.Has(perfdata.SampleIP) {
			w.leafOnly(sample.IP)
		}
		return frame.OtherArch
	case !inKernel && event.Has(perfdata.SampleIP):
		return w.leafOnly(sample.IP)
	case !inKernel || chains.Deferred || chains.Kernel.Len() == 0 ||
		!event.UserChains && (sample.HasUserRegs() || !event.Has(perfdata.SampleRegsUser)):
		return frame.NoCallGraph
	case chains.Kernel.Len() >= chainLimit(event):
		return frame.ChainLimit
	}
	return frame.Root // a kernel thread, or a task that is giving up its memory
}

// explainChain corrects the reason for the end of a chain in code that we cannot read, which may well keep frame pointers.
func (w *Walker) explainChain(end frame.End) frame.End {
	if w.kernel != frame.UnknownArch || end != frame.NoFramePointer {
		return end
	}
	if b := w.sites.At(w.Frames[len(w.Frames)-1]).Module.Binary(); b != nil && b.Arch == frame.UnknownArch {
		return frame.OtherArch
	}
	return end
}

func (w *Walker) begin() {
	w.MarkedAt, w.guess, w.pending, w.chained, w.Steps = 0, 0, 0, false, w.Steps[:0]
}

func (w *Walker) push(e *dwarfunwind.Entry) {
	if w.Frames = append(w.Frames, e.ID); e.Rule.Marks&markRoot != 0 {
		w.MarkedAt = len(w.Frames)
	}
}

// pushGap appends the frame that stands for callers which are known to be missing.
func (w *Walker) pushGap() {
	w.Frames = append(w.Frames, w.sites.missingCaller)
	if w.Track {
		w.Steps = append(w.Steps, Step{Site: w.sites.missingCaller, Gap: true})
	}
}

// unmapped stands in for a sampled address that is in no mapping. After an
// exec, the registers point into the old program for a while: that is no frame.
func (w *Walker) unmapped() frame.End {
	if w.in.Record.Mode() != perfdata.Kernel {
		w.push(w.sites.entry(Site{Module: w.sites.unmapped, Kind: Function}))
	}
	return frame.Unmapped
}

func (w *Walker) leafOnly(ip uint64) frame.End {
	e := w.entry(ip, Exact)
	if e == nil {
		return w.unmapped()
	}
	w.Frames = append(w.Frames, e.ID)
	return frame.NoCallGraph
}
