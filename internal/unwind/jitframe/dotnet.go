package jitframe

import (
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
)

// .NET leaves the chain in two ways. When it optimizes a running method, the new code's record has an address in the
// old code, but the frame pointer of the old code's caller. And small optimized methods build no record at all.

func (c *Callers) isReplacement(id uint32) bool { return c.dotNetPosition(id) == replacement }
func (c *Callers) mayLackRecord(id uint32) bool { return c.dotNetPosition(id) == optimized }

// dotNetPosition is position, but spares other runtimes' callers the search for their names.
func (c *Callers) dotNetPosition(id uint32) position {
	if m := c.locator.JIT(); m == nil || !m.HasDotNetCode() {
		return anywhere
	}
	return c.position(id)
}

// pastReplaced finds the caller of a method that was replaced while it ran. next is what the new code's record holds.
// The old code's record lies above it, and has the same frame pointer.
func (c *Callers) pastReplaced(f *Frame, next frame.Core) (caller frame.Core, ok bool) {
	stack := &f.Sample.Copy
	word := uint64(stack.WordSize)
	found := 0
	for slot := next.SP; slot < next.FP && slot-next.SP < largestFrame; slot += word {
		ra, inCopy := stack.Word(slot + word)
		if !inCopy {
			break
		}
		if fp, _ := stack.Word(slot); fp == next.FP && c.locator.Return(ra) != nil {
			caller = frame.Core{PC: ra, SP: slot + 2*word, FP: fp}
			found++
		}
	}
	return caller, found == 1
}

// framelessCaller judges whether an optimized method that has made a call is without a record. If so, it
// has pushed a register or three to align the stack, and a return address into other generated code lies above those.
func (c *Callers) framelessCaller(f *Frame) reach.Verdict {
	const word = 8
	for _, pushed := range []uint64{1, 3} {
		slot := f.Core.SP + pushed*word
		ra, _ := f.Sample.Copy.Word(slot)
		if m := f.Sample.Input.Space.Map.Find(ra); slot < f.Core.FP && m != nil && m.Module == nil {
			return reach.May // or an earlier call left it there
		}
	}
	return reach.Cannot
}
