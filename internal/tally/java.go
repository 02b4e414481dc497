package tally

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/module"
	"github.com/perfunwind/perfunwind/internal/stacks"
)

// distrustJava cuts the stacks of each JVM that ran without -XX:+PreserveFramePointer
// at their first compiled frame. Most of its chains break there, which is how it
// is known; the few that look whole have skipped callers.
func (t *Tally) distrustJava() {
	if len(t.jvms) == 0 {
		return
	}
	jvmOf := make([]*module.Module, t.session.Sites.Len())
	for id, site := range t.session.Sites.All() {
		if t.jvms[site.Module] {
			jvmOf[id] = site.Module
		}
	}
	each := func(f func(s *stacks.Stack, jvm *module.Module, first int)) {
		for i := range t.Stacks.Len() {
			s := t.Stacks.At(i)
			frames := t.Stacks.Frames(s)
			if first := slices.IndexFunc(frames, func(id uint32) bool { return jvmOf[id] != nil }); first >= 0 {
				f(s, jvmOf[frames[first]], first)
			}
		}
	}
	broken, all := map[*module.Module]int64{}, map[*module.Module]int64{}
	each(func(s *stacks.Stack, jvm *module.Module, _ int) {
		if all[jvm] += s.Count; s.End == frame.NoFramePointer || s.End == frame.Corrupt {
			broken[jvm] += s.Count
		}
	})
	// With the flag, only a few stubs break a chain.
	const tolerated = 10 // percent
	each(func(s *stacks.Stack, jvm *module.Module, first int) {
		if 100*broken[jvm] > tolerated*all[jvm] {
			s.Truncate(first + 1)
			s.End = frame.JavaNoChain
		}
	})
}
