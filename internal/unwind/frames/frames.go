// Package frames is the list of frames that a walk builds.
package frames

import (
	"slices"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

// Origin says how a frame was found.
type Origin uint8

// The origins. Only Unwound and Guessed frames have registers.
const (
	Recorded   Origin = iota // in a chain that the kernel or the CPU made, or as the sampled address
	Unwound                  // by a step through the stack copy
	Guessed                  // by scanning the copy
	PassedOver               // it stands for frames that a scan passed over
	Skipped                  // it stands for a caller that JIT code's frame pointer skips
)

// A Frame is a site and its registers.
type Frame struct {
	Site   uint32
	Origin Origin
	Core   frame.Core
}

// A List is the frames of one walk, the innermost first.
type List struct {
	Sites   []uint32
	User    int  // where the user frames start
	Tracing bool // Note is wanted

	pastRoot int     // the index after the last root, or 0
	frames   []Frame // as far as the last that has a note
}

// Reset empties the list.
func (l *List) Reset(tracing bool) {
	l.Sites = l.Sites[:0]
	l.User = 0
	l.Tracing = tracing
	l.pastRoot = 0
	l.frames = l.frames[:0]
}

// Push appends a frame, which may be a root.
func (l *List) Push(e *dwarfunwind.Entry) {
	l.Sites = append(l.Sites, e.ID)
	if e.Rule.Marks&rules.Root != 0 {
		l.pastRoot = len(l.Sites)
	}
}

// PushID appends a frame that does not count as a root.
func (l *List) PushID(id uint32) { l.Sites = append(l.Sites, id) }

// PushAll appends frames, of which pastRoot lie beyond the last root. That is -1 if none is a root.
func (l *List) PushAll(ids []uint32, pastRoot int) {
	l.Sites = append(l.Sites, ids...)
	if pastRoot >= 0 {
		l.pastRoot = len(l.Sites) - pastRoot
	}
}

// Extend makes the sites ids, which has some unwound frames more. pastRoot is the index after the last root
// among those, or 0. While tracing, cores has their registers, at the same indexes.
func (l *List) Extend(ids []uint32, pastRoot int, cores []frame.Core) {
	if l.Tracing {
		from := len(l.Frames())
		l.frames = slices.Grow(l.frames, len(ids)-from)[:len(ids)]
		for i := from; i < len(ids); i++ {
			f := &l.frames[i]
			f.Site = ids[i]
			f.Origin = Unwound
			f.Core = cores[i]
		}
	}
	l.Sites = ids
	l.pastRoot = max(l.pastRoot, pastRoot)
}

// PastRoot returns how many frames lie beyond the last root, or -1 if there is none.
func (l *List) PastRoot() int {
	if !l.HasRoot() {
		return -1
	}
	return len(l.Sites) - l.pastRoot
}

// Pop removes the last frame, which must have no note.
func (l *List) Pop() {
	l.Sites = l.Sites[:len(l.Sites)-1]
	if l.pastRoot > len(l.Sites) {
		l.pastRoot = 0
	}
}

// Note says how the last frame was found, and with which registers.
func (l *List) Note(origin Origin, core frame.Core) {
	if l.Tracing {
		l.Frames()[len(l.Sites)-1] = Frame{l.Last(), origin, core}
	}
}

// Last returns the site of the outermost frame so far.
func (l *List) Last() uint32 { return l.Sites[len(l.Sites)-1] }

// Depth returns the number of user frames.
func (l *List) Depth() int { return len(l.Sites) - l.User }

// HasRoot reports whether any frame is a root.
func (l *List) HasRoot() bool { return l.pastRoot > 0 }

// EndsInRoot reports whether the last frame is a root.
func (l *List) EndsInRoot() bool { return l.pastRoot == len(l.Sites) }

// Complete reports whether all that lies beyond a root can be libc's start-up code and the program's entry.
func (l *List) Complete() bool {
	const startUpFrames = 4
	return l.HasRoot() && len(l.Sites)-l.pastRoot <= startUpFrames
}

// Frames returns the frames, each with what was noted of it. They are valid until the list is reset.
func (l *List) Frames() []Frame {
	for _, id := range l.Sites[len(l.frames):] {
		l.frames = append(l.frames, Frame{Site: id})
	}
	return l.frames
}
