package walk

import (
	"math"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/module"
	"github.com/perfunwind/perfunwind/internal/space"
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
}

// A Walker walks samples for one goroutine. Once its caches are warm it does not allocate.
type Walker struct {
	// Frames has the site ids of the stacks walked, each with its innermost first.
	// The owner empties it.
	Frames []uint32
	// Sample is the sample that was last loaded.
	Sample perfdata.Sample
	// Steps has the user frames of the last walk of a stack copy, if Track is set.
	Steps []Step

	Track    bool
	Scan     bool // guess where nothing else gives the next frame
	NoKernel bool

	sites  *Sites
	kernel frame.Arch // the recording's
	onX86  bool

	// The sample in hand.
	in      *Input
	arch    frame.Arch // its task's, if it has registers
	abi     *frame.ABI
	sampled frame.Regs
	stack   frame.Stack
	mask    uint64 // strips a return address's signature

	// The walk in hand.
	core    frame.Core
	user    int // where its frames start
	rootAt  int // the length of Frames at the last root, or 0
	guess   Guess
	chained bool  // it has followed a frame pointer
	pending uint8 // the marks of the step that led to this frame
	// All registers of the frame at index fullAt. They are brought forward only when a rule needs them.
	full   frame.Regs
	fullAt int

	depth     uint64 // see Prefetch
	adder     adder
	spans     [1 << spanBits]span
	facts     []facts // by site id
	rows      map[uint32]*dwarfunwind.Row
	opinions  map[uint32]*dwarfunwind.Row
	likely    map[uint32]*dwarfunwind.Rule
	functions map[function]uint32 // numbers them for facts
	repairs   map[[2]uint32]uint32
	reached   map[[2]uint32]reach
	layouts   map[*module.Module]*fpwalk.Layout
}

// NewWalker returns a walker for a recording whose kernel has the given architecture.
func (s *Sites) NewWalker(kernel frame.Arch) *Walker {
	return &Walker{
		sites: s, kernel: kernel, onX86: kernel == frame.AMD64 || kernel == frame.I386,
		rows: map[uint32]*dwarfunwind.Row{}, repairs: map[[2]uint32]uint32{},
		opinions: map[uint32]*dwarfunwind.Row{}, likely: map[uint32]*dwarfunwind.Rule{},
		functions: map[function]uint32{}, reached: map[[2]uint32]reach{}, layouts: map[*module.Module]*fpwalk.Layout{},
	}
}

// Load decodes a sample, which must stay in place while it is walked, and reports whether it is whole.
func (w *Walker) Load(in *Input) bool {
	w.in, w.arch = in, frame.UnknownArch
	if !in.Record.Sample(&w.Sample) {
		return false
	}
	w.arch = w.Sample.UserRegs(w.kernel, &w.sampled)
	w.abi, w.mask = w.arch.ABI(), math.MaxUint64
	if w.kernel == frame.ARM64 {
		w.mask = in.Space.AddressMask
	}
	sp, _ := w.sampled.Get(w.abi.SP)
	w.stack = frame.Stack{Base: sp, Data: w.Sample.Stack, WordSize: w.abi.WordSize, Full: w.Sample.StackFull}
	return true
}

// HasCopy reports whether the loaded sample has user registers and came with a copy of the stack, however short.
func (w *Walker) HasCopy() bool {
	if w.arch == frame.UnknownArch || !w.in.Record.Event.Has(perfdata.SampleStackUser) {
		return false
	}
	need := uint64(1)<<w.abi.PC | 1<<w.abi.SP
	return w.sampled.Known&need == need
}

// Registers returns the loaded sample's user registers and stack copy.
func (w *Walker) Registers() (frame.Arch, *frame.Regs, *frame.Stack) {
	return w.arch, &w.sampled, &w.stack
}

// Walk appends a sample's stack to Frames, kernel frames first.
func (w *Walker) Walk(in *Input) Outcome {
	if !w.Load(in) {
		w.Sample.Period = in.Record.Event.Period // its own could be anything
		return Outcome{End: frame.BadSample, User: len(w.Frames)}
	}
	mode, event, sample := in.Record.Mode(), in.Record.Event, &w.Sample
	if event.IsOffCPU() {
		if wait, ok := sample.OffCPU(); ok {
			sample.Callchain, sample.Period, mode = wait.Callchain, wait.Nanoseconds, perfdata.User
		}
	}
	chains := sample.Chains(mode)
	if chains.Deferred {
		chains.User = in.UserChain
	}
	if mode.IsGuest() || mode == perfdata.Hypervisor {
		// The registers and the user chain are those of the host's process.
		w.Frames = append(w.Frames, w.sites.entry(Site{Module: w.sites.foreign, Kind: Function}).ID)
		return Outcome{End: frame.Root, User: len(w.Frames)}
	}
	inKernel := mode == perfdata.Kernel
	if !w.NoKernel {
		w.kernelFrames(chains.Kernel, inKernel)
	}

	w.begin()
	var end frame.End
	switch {
	case w.HasCopy() && (len(sample.Stack) > 0 || chains.User.Len() < 2):
		return w.Unwind(w.sites.method)
	case event.LBRStacks:
		end = w.branchStack(chains.User, inKernel)
	case chains.User.Len() > 0:
		end = w.recordedChain(chains)
	case !inKernel && event.Has(perfdata.SampleIP):
		end = w.leafOnly(sample.IP)
	case inKernel && !chains.Deferred && (event.UserChains || event.Has(perfdata.SampleRegsUser)) && chains.Kernel.Len() > 0:
		end = frame.Root // a kernel thread, or a task that is giving up its memory
		if chains.Kernel.Len() >= chainLimit(event) {
			end = frame.ChainLimit
		}
	default:
		end = frame.NoCallGraph
	}
	return w.outcome(end)
}

// Unwind appends the user frames that a method finds in the loaded sample's stack copy.
func (w *Walker) Unwind(method Method) Outcome {
	w.begin()
	w.core = w.sampled.Core(w.abi)
	if method == Chain {
		return w.outcome(w.plainChain())
	}
	w.fullAt = -1
	end := w.unwind()
	w.noteDepth()
	return w.outcome(end)
}

func (w *Walker) begin() {
	w.user, w.rootAt, w.guess, w.pending, w.chained, w.Steps = len(w.Frames), 0, 0, 0, false, w.Steps[:0]
}

// rootDepth is how many frames can lie beyond a root: those of libc and the program's entry.
const rootDepth = 4

func (w *Walker) outcome(end frame.End) Outcome {
	if w.rootAt > 0 && len(w.Frames)-w.rootAt <= rootDepth {
		end = frame.Root
	}
	return Outcome{End: end, Guess: w.guess, User: w.user}
}

// A span is a mapping as the walk uses it.
type span struct {
	dwarfunwind.Region // whose Binary is the module's id
	module             *module.Module
	space              *space.Space
}

const spanBits = 6

// noSpan holds no address.
var noSpan span

// spanOf returns the slot in which the mapping of an address is kept.
func (w *Walker) spanOf(addr uint64) *span {
	return &w.spans[uint32(addr>>18)*0x9e3779b1>>(32-spanBits)]
}

// locate returns the mapping of an address, or nil. A few probes of a small
// table, keyed by the address space's version, spare most searches.
func (w *Walker) locate(addr uint64) *span {
	s := w.spanOf(addr)
	if s.space == w.in.Space && addr-s.Start < s.Size {
		return s
	}
	m := w.in.Space.Map.Find(addr)
	if m == nil {
		return w.beforeSigpage(addr, s)
	}
	*s = span{Region: dwarfunwind.Region{Start: m.Start, Size: m.End - m.Start, Bias: m.Bias}, module: m.Module, space: w.in.Space}
	if m.Module == nil {
		s.module = w.in.Space.JIT
		if offset, ok := s.module.JITOffset(addr, &w.in.Record); ok {
			// What lies at an address changes with time, so this holds for one frame.
			s.Start, s.Size, s.Bias, s.space = addr, 1, offset-addr, nil
		}
	}
	s.Binary = s.module.ID
	return s
}

// entry returns the site of an address, or nil if it is not executable.
func (w *Walker) entry(addr uint64, kind SiteKind) *dwarfunwind.Entry {
	s := w.locate(addr)
	if s == nil {
		return nil
	}
	if e := w.sites.caches[kind].Get(dwarfunwind.Key{Binary: s.Binary, Offset: addr + s.Bias}); e != nil {
		return e
	}
	return w.sites.add(Site{Module: s.module, Offset: addr + s.Bias, Kind: kind}, &w.adder)
}

// push appends a frame that no rule will be applied to.
func (w *Walker) push(e *dwarfunwind.Entry) {
	if w.Frames = append(w.Frames, e.ID); e.Rule.Marks&markRoot != 0 {
		w.rootAt = len(w.Frames)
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

func (w *Walker) kernelFrames(chain perfdata.Words, inKernel bool) {
	if chain.Len() == 0 && inKernel && w.in.Record.Event.Has(perfdata.SampleIP) {
		w.kernelFrame(w.Sample.IP, Exact)
	}
	for i := range chain.Len() {
		// On 32-bit ARM the entry code plants the last return address, which is the start of a function.
		if addr := chain.At(i); i == 0 || i == chain.Len()-1 && w.kernel == frame.ARM {
			w.kernelFrame(addr, Exact)
		} else if addr != 0 {
			w.kernelFrame(addr-1, Return)
		}
	}
}

func (w *Walker) kernelFrame(addr uint64, kind SiteKind) {
	site := Site{Module: w.in.Kernel.Fallback, Offset: addr, Kind: kind}
	if m := w.in.Kernel.Map.Find(addr); m != nil {
		site.Module = m.Module
	}
	e := w.sites.caches[kind].Get(site.key())
	if e == nil {
		e = w.sites.add(site, &w.adder)
	}
	w.Frames = append(w.Frames, e.ID)
}
