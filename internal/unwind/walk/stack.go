package walk

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
)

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
	User  int // the index of the first user frame
}

// A Stack is the result of a walk.
type Stack struct {
	Outcome
	Sites []uint32 // the innermost first, and so the kernel's before the user's
}

// A Trace is a Stack whose frames carry their registers.
type Trace struct {
	Outcome
	Frames []Frame
	// Strayed says that a plain chain ended on a return address that is not code. A kernel would have recorded it.
	Strayed bool
}

// Stepped reports whether the stack copy accounts for every user frame.
func (t *Trace) Stepped() bool {
	return !slices.ContainsFunc(t.Frames[t.User:], func(f Frame) bool { return f.Origin == Recorded || f.Origin == Skipped })
}
