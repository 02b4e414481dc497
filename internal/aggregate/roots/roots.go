// Package roots is the pass that gives the complete stacks of each thread the same root.
//
// A stack is complete once it reaches main or its thread's entry, but its copy
// or chain can end anywhere in the start-up code beyond. That code is entered
// one way only, so the stacks that got further show it for the others.
package roots

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// startUpDepth is how many frames the start-up code can take, with main.
const startUpDepth = 6

// Align extends the stacks that end in the start-up code. threads has the table's threads by id.
func Align(table *stacks.Table, sites *walk.Sites, threads []*space.Thread) {
	r := &roots{
		table: table, sites: sites, threads: threads,
		traits: make([]*walk.Traits, sites.Len()), callers: map[startUpFrame]uint32{},
		learnt: make([][]uint32, len(threads)), outermost: make([]uint32, len(threads)),
	}
	uneven := r.unevenProcesses()
	if len(uneven) == 0 {
		return
	}
	for _, pass := range []func(*stacks.Stack, []uint32){r.learn, r.extend} {
		for i := range table.Len() {
			s := table.At(i)
			if tail := r.startUp(s); tail != nil && uneven[r.pid(s)] {
				pass(s, tail)
			}
		}
	}
}

// roots is what the complete stacks show of their start-up code.
type roots struct {
	table   *stacks.Table
	sites   *walk.Sites
	threads []*space.Thread
	traits  []*walk.Traits          // by site, once asked for
	callers map[startUpFrame]uint32 // a site, or severalCallers

	// Most stacks start as the thread's one before did. These, by thread, spare them the map.
	learnt    [][]uint32 // the tail that was learnt last
	outermost []uint32   // a site that was seen with no caller, plus one
}

const severalCallers = ^uint32(0)

// A startUpFrame is a site, or any site in a program's main, as seen in a thread or in a whole process.
type startUpFrame struct {
	pid    int32
	thread uint32 // or anyThread
	site   uint32
	main   *module.Module
}

const anyThread = ^uint32(0)

func (r *roots) pid(s *stacks.Stack) int32 { return r.threads[s.Thread].PID }

func (r *roots) traitsOf(site uint32) *walk.Traits {
	if r.traits[site] == nil {
		traits := r.sites.Traits(site)
		r.traits[site] = &traits
	}
	return r.traits[site]
}

func (r *roots) frame(s *stacks.Stack, thread, site uint32) startUpFrame {
	if r.traitsOf(site).Main {
		return startUpFrame{pid: r.pid(s), thread: thread, main: r.sites.At(site).Module}
	}
	return startUpFrame{pid: r.pid(s), thread: thread, site: site}
}

// startUp returns a complete stack's frames from main or its thread's entry outwards, or nil.
func (r *roots) startUp(s *stacks.Stack) []uint32 {
	if s.End != frame.Root {
		return nil
	}
	frames := r.table.Frames(s)
	for i := max(len(frames)-startUpDepth, 0); i < len(frames); i++ {
		if r.traitsOf(frames[i]).Root {
			return frames[i:]
		}
	}
	return nil
}

// unevenProcesses finds those whose stacks end in different frames, and not all at the very root. Most have none.
func (r *roots) unevenProcesses() map[int32]bool {
	var (
		uneven = map[int32]bool{}
		short  = map[int32]bool{}
		first  = map[int32]uint32{}
		recent = make([]uint32, len(r.threads)) // each thread's latest root, plus one
	)
	for i := range r.table.Len() {
		s := r.table.At(i)
		frames := r.table.Frames(s)
		if s.End != frame.Root || len(frames) == 0 || recent[s.Thread] == frames[len(frames)-1]+1 || r.startUp(s) == nil {
			continue
		}
		pid, root := r.pid(s), frames[len(frames)-1]
		recent[s.Thread] = root + 1
		if _, seen := first[pid]; !seen {
			first[pid] = root
		}
		short[pid] = short[pid] || !r.traitsOf(root).Outermost
		if short[pid] && root != first[pid] {
			uneven[pid] = true
		}
	}
	return uneven
}

func (r *roots) learn(s *stacks.Stack, tail []uint32) {
	if s.Guess != 0 || slices.Equal(tail, r.learnt[s.Thread]) {
		return
	}
	r.learnt[s.Thread] = tail
	for i, caller := range tail[1:] {
		for _, thread := range []uint32{s.Thread, anyThread} {
			f := r.frame(s, thread, tail[i])
			if known, seen := r.callers[f]; !seen {
				r.callers[f] = caller
			} else if known != caller {
				r.callers[f] = severalCallers
			}
		}
	}
}

func (r *roots) extend(s *stacks.Stack, tail []uint32) {
	var outer []uint32
	for site := tail[len(tail)-1]; len(outer) < startUpDepth; {
		caller, ok := r.callerOf(s, site)
		if !ok {
			if outer != nil {
				r.table.Extend(s, outer)
			}
			return
		}
		outer = append(outer, caller)
		site = caller
	}
}

// callerOf returns the one caller that a start-up frame was seen to have.
func (r *roots) callerOf(s *stacks.Stack, site uint32) (uint32, bool) {
	if r.outermost[s.Thread] == site+1 {
		return 0, false
	}
	if caller, ok := r.callers[r.frame(s, s.Thread, site)]; ok {
		return caller, caller != severalCallers
	}
	// A thread that is renamed counts as another, and threads start alike. But so does
	// the program that ran before an exec, whose _start is not this one's.
	caller, ok := r.callers[r.frame(s, anyThread, site)]
	if !ok || caller == severalCallers {
		r.outermost[s.Thread] = site + 1
		return 0, false
	}
	m := r.sites.At(caller).Module
	return caller, m.IsLibc() || slices.ContainsFunc(r.table.Frames(s), func(id uint32) bool { return r.sites.At(id).Module == m })
}
