// Package jvm is the pass that finds the JVMs whose frame-pointer chains skip callers, and cuts their stacks.
package jvm

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/binary/find"
	"github.com/perfunwind/perfunwind/internal/binary/jit"
	"github.com/perfunwind/perfunwind/internal/binary/module"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// evidence is what one JVM's samples show of -XX:+PreserveFramePointer.
//
// Without it, compiled methods build no frame record. Those that use the register break the chain.
// The others leave it at an interpreted ancestor: the chain looks whole, and leads from one compiled
// method to another only where it skips such a frame. The interpreter and the stubs are the same either way.
type evidence struct {
	// Samples with a compiled method, and those of them whose chain goes wrong at one.
	compiled, broken int64
	// Steps from a compiled method, and those that lead to a compiled method from one and from the interpreter.
	steps, linked, interpreted int64

	keepsChain bool
}

// judge decides on the evidence, and on the JVM's options where those can be had.
func (j *evidence) judge(m *module.Module, jvms int) {
	var keeps, known bool
	m.Guard(func() { keeps, known = m.KeepsFramePointer(jvms) })
	switch {
	case 10*j.broken > j.compiled && (j.broken > 2 || !known):
		j.keepsChain = false
	case known:
		j.keepsChain = keeps
	default:
		j.keepsChain = m.ShowsJavaFrames() || 4*j.linked >= j.steps && j.linked >= 2*j.interpreted
	}
}

// A javaSite is what the judging of JVMs needs to know of a site.
type javaSite struct {
	methodOf    *evidence // set for a compiled method, and for code without a name, which may be one
	named       bool
	interpreter bool
	native      bool
}

func javaSites(all *walk.Sites, jvms map[*module.Module]*evidence) []javaSite {
	sites := make([]javaSite, all.Len())
	for id, site := range all.All() {
		s := &sites[id]
		s.native = site.Module.IsFile() && !site.Module.IsJIT()
		if jvms[site.Module] == nil {
			continue
		}
		var name string
		site.Module.Guard(func() { name, _, _ = site.Module.JITName(site.Offset) })
		s.named = name != ""
		s.interpreter = name == "Interpreter"
		if name == "" || jit.IsJavaMethod(name) {
			s.methodOf = jvms[site.Module]
		}
	}
	return sites
}

// count takes in a stack's frames from its first compiled method on.
func (j *evidence) count(s *stacks.Stack, frames []uint32, sites []javaSite) {
	// Without a name, an innermost frame that breaks the chain may be a stub.
	last := sites[frames[len(frames)-1]]
	broken := s.End == frame.JavaNoChain ||
		(s.End == frame.NoFramePointer || s.End == frame.Corrupt) && last.methodOf != nil && (last.named || len(frames) > 1)
	for i, id := range frames[1:] {
		callee, caller := sites[frames[i]], sites[id]
		if callee.methodOf != nil {
			j.steps += s.Count
		}
		switch {
		case callee.methodOf != nil && caller.methodOf != nil:
			j.linked += s.Count
		case callee.interpreter && caller.methodOf != nil:
			j.interpreted += s.Count
		case callee.methodOf != nil && callee.named && caller.native: // which enters Java only through a stub
			broken = true
		}
	}
	j.compiled += s.Count
	if broken {
		j.broken += s.Count
	}
}

// Check cuts the stacks of each JVM whose chains skip callers at their first compiled method.
// modules has the JIT modules of Java processes.
func Check(table *stacks.Table, all *walk.Sites, modules map[*module.Module]bool) {
	if len(modules) == 0 {
		return
	}
	jvms, byProcess := map[*module.Module]*evidence{}, map[*find.Process]*evidence{}
	started := map[*module.Recording]int{}
	for m := range modules {
		rec, process := m.Origin()
		if byProcess[process] == nil {
			byProcess[process] = new(evidence)
			started[rec]++
		}
		jvms[m] = byProcess[process]
	}
	sites := javaSites(all, jvms)
	each := func(f func(s *stacks.Stack, j *evidence, first int)) {
		for i := range table.Len() {
			s := table.At(i)
			frames := table.Frames(s)
			if first := slices.IndexFunc(frames, func(id uint32) bool { return sites[id].methodOf != nil }); first >= 0 {
				f(s, sites[frames[first]].methodOf, first)
			}
		}
	}
	each(func(s *stacks.Stack, j *evidence, first int) { j.count(s, table.Frames(s)[first:], sites) })
	for m, j := range jvms {
		rec, _ := m.Origin()
		j.judge(m, started[rec])
	}
	each(func(s *stacks.Stack, j *evidence, first int) {
		switch {
		case !j.keepsChain:
			s.Truncate(first + 1)
			s.End = frame.JavaNoChain
		case s.End == frame.JavaNoChain:
			s.End = frame.NoFramePointer // one odd frame, which the flag would not mend
		}
	})
}
