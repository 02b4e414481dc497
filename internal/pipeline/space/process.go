package space

import (
	"slices"

	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A process is followed from its fork to its end, so that its JIT's files can be told from those of others with its id.
type process struct {
	space *Space
	run   *find.Process // made with its first JIT module

	began, anchor uint64 // as in find.Process
	threads       int32  // those that have not exited
	leaderExited  bool
	byPerf        bool
	// inherits says that space.JIT is still its parent's. Most children never have a sample, and need none of their own.
	inherits bool
	// parent is the space that it was forked with, if that had generated code, and forked is when.
	parent *Space
	forked uint64
}

// perfsChild is the name that perf gives its child until that runs the command.
const perfsChild = "perf-exec"

// wrappers run a command as the user who ran them.
var wrappers = []string{"sh", "bash", "dash", "zsh", "env", "nice", "nohup", "numactl", "taskset", "time", "timeout"}

// ownJIT gives a process a new JIT module. dump is the mapping of its jitdump file, or nil.
func (t *Tracker) ownJIT(p *process, pid int32, dump *perfdata.Mmap) {
	if p.run == nil {
		p.run = &find.Process{PID: pid, Began: p.began, Anchor: p.anchor, ByPerf: p.byPerf, Recorder: t.Recorder, Java: p.space.Java}
		p.run.Runtime = func() jit.Runtime { return p.space.Map.runtime() }
	}
	own := *p.space
	own.JIT = t.modules.JIT(p.run, dump, p.inheritance())
	p.space = &own
	p.inherits = false
}

// inheritance returns the code that a process has from its parent, or nil if nothing can name that.
func (p *process) inheritance() *module.Inheritance {
	if p.parent == nil || !p.parent.JIT.MayHaveJITNames() {
		return nil
	}
	return &module.Inheritance{Parent: p.parent.JIT, Time: p.forked, Holds: p.parent.Map.isAnonymous}
}

// inherit settles the module of a child's generated code. If nothing can name that, the parent's will do.
func (t *Tracker) inherit(p *process, pid int32) {
	p.inherits = false
	if p.space.Java || p.space.JIT.MayHaveJITNames() || t.modules.MayHaveMap(pid) { // each JVM is judged by itself
		t.ownJIT(p, pid, nil)
	}
}

// end notes when a process's program stopped, unless that is known.
func (p *process) end(time uint64) {
	if p.run != nil && p.run.Ended == 0 {
		p.run.Ended = time
	}
}

func (t *task) leave() {
	if !t.exited {
		t.exited = true
		t.process.threads--
	}
}

func (t *Tracker) fork(fork perfdata.Task, time uint64) {
	parent := t.task(fork.ParentPID, fork.ParentTID)
	comm := parent.thread.Comm
	if fork.PID != fork.ParentPID && fork.PID == fork.TID {
		child := &process{space: empty}
		if from := parent.process; !fork.Synthetic {
			child = &process{space: from.space, began: time, anchor: from.anchor, inherits: from.space.JIT != nil}
			if child.inherits {
				child.parent = from.space
				child.forked = time
			}
			child.byPerf = from.byPerf && slices.Contains(wrappers, comm)
		}
		if old := t.processes[fork.PID]; old != nil {
			old.end(time)
		}
		t.processes[fork.PID] = child
	}
	if comm == unnamed(fork.ParentTID) {
		comm = unnamed(fork.TID)
	}
	t.setTask(Thread{PID: fork.PID, TID: fork.TID, Comm: comm, Cgroup: parent.thread.Cgroup})
}

func (t *Tracker) comm(c perfdata.Comm, time uint64) {
	var was, cgroup string
	if old := t.threads[c.TID]; old != nil {
		was = old.thread.Comm
		cgroup = old.thread.Cgroup
	}
	p := t.setTask(Thread{PID: c.PID, TID: c.TID, Comm: c.Name, Cgroup: cgroup}).process
	if !c.Exec {
		return
	}
	// A script may write the map of the program that it then runs, so an exec is not always a beginning.
	if p.run != nil && !p.inherits || was == perfsChild {
		p.began = time
	}
	p.end(time)
	p.byPerf = was == perfsChild || p.byPerf && slices.Contains(wrappers, was)
	if p.run != nil {
		p.run.Runtime = p.space.Map.runtime
	}
	p.space = empty
	p.parent = nil
	p.run = nil
	p.inherits = false
	p.leaderExited = false
}

// exit ends a process with its last thread. A recording of one thread does not show the others, so the first must be among them.
func (t *Tracker) exit(exit perfdata.Task, time uint64) {
	task := t.threads[exit.TID]
	if task == nil || task.thread.PID != exit.PID {
		return
	}
	task.leave()
	p := task.process
	p.leaderExited = p.leaderExited || exit.TID == exit.PID
	if p.leaderExited && p.threads == 0 {
		p.end(time)
	}
}
