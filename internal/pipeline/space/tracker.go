package space

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A Space is a process's address space at one moment. It never changes.
type Space struct {
	Map *Map
	// JIT is the module of the anonymous mappings, if there are any.
	JIT *module.Module
	// Program is the first file that was mapped since the last exec.
	Program *module.Module
	// AddressMask has as many bits as the process's addresses, so that it strips arm64's signatures.
	AddressMask uint64
	// Java says that a JVM is loaded.
	Java bool
}

// Is32Bit reports whether all of the process's code lies in the first 4 GiB. In a 64-bit process the vDSO does not.
func (s *Space) Is32Bit() bool { return s.AddressMask == math.MaxUint32 }

// A Thread is a thread under one name, in one cgroup. It never changes.
type Thread struct {
	ID       uint32 // its index in Threads.All
	PID, TID int32
	Comm     string
	Cgroup   string // its path, if that was recorded
}

// Threads numbers the distinct threads of one or more recordings.
type Threads struct {
	All   []*Thread
	known map[Thread]*Thread
}

func (t *Threads) intern(thread Thread) *Thread {
	if known := t.known[thread]; known != nil {
		return known
	}
	if t.known == nil {
		t.known = map[Thread]*Thread{}
	}
	numbered := thread
	numbered.ID = uint32(len(t.All))
	t.All = append(t.All, &numbered)
	t.known[thread] = &numbered
	return &numbered
}

// Kernel is the kernel's address space at one moment.
type Kernel struct {
	Map *Map
	// Fallback takes the addresses that no mapping holds, such as those of code that has been freed.
	Fallback *module.Module
}

// A Tracker applies a recording's records, in time order, to its processes.
type Tracker struct {
	// Recorder is the user who owns the recording, or find.NoUser.
	Recorder int

	modules   *module.Recording
	numbers   *Threads
	kernel    *Kernel
	processes map[int32]*process
	threads   map[int32]*task
	cgroups   map[uint64]string // paths by id
	last      *task             // samples come in runs from one thread
	gap       gap
	largest   int // the most mappings that any Map has had
}

type task struct {
	thread   *Thread
	numbered bool // which it is only once it has a sample
	exited   bool
	process  *process
}

var empty = &Space{AddressMask: math.MaxUint32}

// NewTracker returns a tracker that takes its modules from a recording.
func NewTracker(modules *module.Recording, numbers *Threads, unknownKernel *module.Module) *Tracker {
	return &Tracker{
		Recorder: find.NoUser, modules: modules, numbers: numbers, kernel: &Kernel{Fallback: unknownKernel},
		processes: map[int32]*process{}, threads: map[int32]*task{},
	}
}

// Kernel returns the kernel's address space as it is now.
func (t *Tracker) Kernel() *Kernel { return t.kernel }

// Thread returns a thread and its address space as they are now.
func (t *Tracker) Thread(pid, tid int32) (*Thread, *Space) {
	task := t.last
	if task == nil || task.thread.TID != tid || task.thread.PID != pid {
		task = t.task(pid, tid)
		t.last = task
	}
	if !task.numbered {
		task.thread = t.numbers.intern(*task.thread)
		task.numbered = true
	}
	if task.process.inherits {
		t.inherit(task.process, pid)
	}
	return task.thread, task.process.space
}

func (t *Tracker) process(pid int32) *process {
	p := t.processes[pid]
	if p == nil {
		p = &process{space: empty}
		t.processes[pid] = p
	}
	return p
}

func (t *Tracker) task(pid, tid int32) *task {
	if known := t.threads[tid]; known != nil && known.thread.PID == pid {
		return known
	}
	comm := unnamed(tid)
	if pid == 0 {
		comm = "swapper"
	}
	return t.setTask(Thread{PID: pid, TID: tid, Comm: comm})
}

// unnamed is how perf shows a thread whose name it missed.
func unnamed(tid int32) string { return ":" + strconv.Itoa(int(tid)) }

func (t *Tracker) setTask(thread Thread) *task {
	if old := t.threads[thread.TID]; old != nil {
		old.leave()
	}
	t.last = &task{thread: &thread, process: t.process(thread.PID)}
	t.last.process.threads++
	t.threads[thread.TID] = t.last
	return t.last
}

// Limits on a recording. Linux allows a process 65,530 mappings unless told
// otherwise, and has no more thread ids than this.
const (
	maxMappings = 1 << 19
	maxKernel   = 1 << 21
	maxModules  = 1 << 19
	maxThreads  = 1 << 22
	maxCgroups  = 1 << 20
)

// Err says which limit the recording has passed, if any.
func (t *Tracker) Err() error {
	switch {
	case t.largest > maxMappings:
		return fmt.Errorf("a process has more than %d executable mappings, which is the limit", maxMappings)
	case t.kernel.Map.Len() > maxKernel:
		return fmt.Errorf("the kernel has more than %d modules and BPF programs at once, which is the limit", maxKernel)
	case t.modules.Len() > maxModules:
		return fmt.Errorf("more than %d different binaries are mapped, which is the limit", maxModules)
	case max(len(t.threads), len(t.processes)) > maxThreads:
		return fmt.Errorf("there are more than %d thread ids, which is the limit", maxThreads)
	case len(t.cgroups) > maxCgroups:
		return fmt.Errorf("there are more than %d cgroups, which is the limit", maxCgroups)
	}
	return nil
}

// Apply takes in a record. It ignores those that change no thread or mapping, and damaged ones.
//
// An exit leaves the mappings, since the kernel still takes samples of a task after it.
// A fork replaces whatever had the new id.
func (t *Tracker) Apply(r *perfdata.Record) {
	// A guest's processes have no records. "perf inject -B" marks a binary so if it first saw it in a kernel sample.
	if r.Mode().IsGuest() && (r.Mode() != perfdata.GuestUser || r.Type != perfdata.RecordMmap2) {
		return
	}
	switch r.Type {
	case perfdata.RecordMmap, perfdata.RecordMmap2:
		if m, ok := r.Mmap(); ok && (r.Mode() == perfdata.Kernel || m.PID == -1) {
			t.mapKernel(&m)
		} else if ok {
			t.mapUser(&m, r.MapsPrivately())
		}
	case perfdata.RecordComm:
		if c, ok := r.Comm(); ok {
			t.comm(c, r.Time)
		}
	case perfdata.RecordFork:
		if fork, ok := r.Task(); ok {
			t.fork(fork, r.Time)
		}
	case perfdata.RecordExit:
		if exit, ok := r.Task(); ok {
			t.exit(exit, r.Time)
		}
	case perfdata.RecordCgroup:
		if c, ok := r.Cgroup(); ok {
			t.nameCgroup(c)
		}
	case perfdata.RecordKsymbol:
		if k, ok := r.Ksymbol(); ok && k.Removed {
			t.setKernel(t.kernel.Map.Without(k.Start, k.Start+k.Length))
		} else if ok {
			t.setKernel(t.kernel.Map.With(Mapping{Start: k.Start, End: k.Start + k.Length, Module: t.modules.KernelCode(&k)}))
		}
	}
}

func end(m *perfdata.Mmap) uint64 { return m.Start + min(m.Length, math.MaxUint64-m.Start) }

func (t *Tracker) mapUser(m *perfdata.Mmap, private bool) {
	p := t.process(m.PID)
	if m.Time == 0 {
		t.fillGap(p, m)
	}
	old := p.space.Map.overlapping(m.Start, end(m))
	dump := module.IsJITDump(m)
	// A JIT makes its code writable for a moment, while that code's frames are on the stack.
	if !m.Executable && !dump && (old == nil || old.Module == nil) {
		return
	}
	space := *p.space
	p.space = &space
	t.largest = max(t.largest, space.Map.Len())
	if dump {
		t.ownJIT(p, m.PID, m)
		return
	}
	mapping := Mapping{Start: m.Start, End: end(m)}
	if m.Executable {
		mapping.Module, mapping.Bias = t.modules.User(m)
	}
	if m.Executable && mapping.Module == nil {
		mapping.Module, mapping.Bias = t.modules.Memfd(m, private)
	}
	var moved []Mapping
	if old != nil && mapping.Module == nil && module.IsAnonymous(m) {
		moved = t.movedCode(&space, mapping.Start, mapping.End)
	}
	if m.Executable {
		p.mapCode(&space, mapping)
	} else {
		space.Map = space.Map.Without(mapping.Start, mapping.End)
	}
	for _, part := range moved {
		space.Map = space.Map.With(part)
	}
	if m.Executable && mapping.Module == nil && space.JIT == nil {
		t.ownJIT(p, m.PID, nil)
	}
	if p.run != nil {
		p.run.Java = space.Java
	}
}

// mapCode adds a mapping to a process's new space.
func (p *process) mapCode(space *Space, mapping Mapping) {
	if mod := mapping.Module; mod != nil && mod.IsFile() {
		if space.Program == nil {
			space.Program = mod
			p.anchor = mapping.Start
		}
		space.Java = space.Java || mod.Name() == "libjvm.so"
	}
	space.Map = space.Map.With(mapping)
	space.AddressMask |= math.MaxUint64 >> bits.LeadingZeros64(mapping.End-1)
}

func (t *Tracker) mapKernel(m *perfdata.Mmap) {
	if !m.Executable {
		return
	}
	mod, proper := t.modules.Kernel(m)
	if proper {
		// It takes what no module holds, since the length that perf gives it cannot be relied on.
		t.kernel = &Kernel{Map: t.kernel.Map, Fallback: mod}
		return
	}
	t.setKernel(t.kernel.Map.With(Mapping{Start: m.Start, End: end(m), Module: mod}))
}

func (t *Tracker) setKernel(m *Map) {
	t.kernel = &Kernel{Map: m, Fallback: t.kernel.Fallback}
}
