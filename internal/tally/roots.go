package tally

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/stacks"
)

// alignRoots gives the complete stacks of each thread the same root.
//
// A stack is complete once it reaches main or its thread's entry, but its copy
// or chain can end anywhere in the start-up code beyond. That code runs once
// for a thread, so the stack that got furthest shows it for all the others.
func (t *Tally) alignRoots() {
	longest := map[uint32][]uint32{} // by thread
	for i := range t.Stacks.Len() {
		s := t.Stacks.At(i)
		if tail := t.startUp(s); len(tail) > len(longest[s.Thread]) {
			longest[s.Thread] = tail
		}
	}
	for i := range t.Stacks.Len() {
		s := t.Stacks.At(i)
		tail, whole := t.startUp(s), longest[s.Thread]
		if len(tail) > 0 && len(tail) < len(whole) && slices.Equal(tail[1:], whole[1:len(tail)]) {
			t.Stacks.Extend(s, whole[len(tail):])
		}
	}
}

// startUp returns a complete stack's frames from main or its thread's entry outwards.
func (t *Tally) startUp(s *stacks.Stack) []uint32 {
	if s.End != frame.Root || s.Guess != 0 {
		return nil
	}
	frames := t.Stacks.Frames(s)
	for i := max(len(frames)-5, 0); i < len(frames); i++ {
		if t.session.Sites.Traits(frames[i]).Root {
			return frames[i:]
		}
	}
	return nil
}
