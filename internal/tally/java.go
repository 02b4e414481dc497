package tally

import (
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/module"
	"github.com/perfunwind/perfunwind/internal/session"
	"github.com/perfunwind/perfunwind/internal/stacks"
)

// jvmChains counts a JVM's samples by what they show of its frame pointers.
type jvmChains struct {
	all, broken int64
	// Those whose innermost generated code is a compiled method, and of them, those whose next frame is one too.
	compiled, linked int64
}

// skipCallers reports whether the JVM ran without -XX:+PreserveFramePointer.
//
// Compiled methods then build no frame record. Those that use the register break
// the chain. The others leave it at an interpreted ancestor: the chain looks
// whole, but hardly ever leads from one compiled method to another.
func (c *jvmChains) skipCallers(flagSeen bool) bool {
	return 10*c.broken > c.all || // with the flag, only a few stubs break a chain
		!flagSeen && 10*c.compiled > c.all && 4*c.linked < c.compiled
}

// distrustJava cuts the stacks of each JVM whose chains skip callers at their first generated frame.
func (t *Tally) distrustJava() {
	if len(t.jvms) == 0 {
		return
	}
	chains := map[*module.Module]*jvmChains{}
	for jvm := range t.jvms {
		chains[jvm] = new(jvmChains)
	}
	chainsOf, isMethod := make([]*jvmChains, t.session.Sites.Len()), make([]bool, t.session.Sites.Len())
	for id, site := range t.session.Sites.All() {
		if chainsOf[id] = chains[site.Module]; chainsOf[id] != nil {
			site.Module.Guard(func() {
				name, _, _ := site.Module.JITName(site.Offset)
				isMethod[id] = name != "Interpreter" && name != "call_stub" && !strings.HasPrefix(name, "StubRoutines")
			})
		}
	}
	each := func(f func(s *stacks.Stack, c *jvmChains, frames []uint32, first int)) {
		for i := range t.Stacks.Len() {
			s := t.Stacks.At(i)
			frames := t.Stacks.Frames(s)
			if first := slices.IndexFunc(frames, func(id uint32) bool { return chainsOf[id] != nil }); first >= 0 {
				f(s, chainsOf[frames[first]], frames, first)
			}
		}
	}
	each(func(s *stacks.Stack, c *jvmChains, frames []uint32, first int) {
		if c.all += s.Count; s.End == frame.NoFramePointer || s.End == frame.Corrupt {
			c.broken += s.Count
		}
		if first+1 < len(frames) && isMethod[frames[first]] {
			if c.compiled += s.Count; isMethod[frames[first+1]] {
				c.linked += s.Count
			}
		}
	})
	flagSeen := slices.ContainsFunc(t.session.Recordings, func(r *session.Recording) bool {
		return strings.Contains(strings.Join(r.CommandLine, " "), "-XX:+PreserveFramePointer")
	})
	each(func(s *stacks.Stack, c *jvmChains, _ []uint32, first int) {
		if c.skipCallers(flagSeen) {
			s.Truncate(first + 1)
			s.End = frame.JavaNoChain
		}
	})
}
