package stitch

import (
	"encoding/binary"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A Note is what stitching needs of a sample beyond its sites.
type Note struct {
	Marks []Mark // of its user frames; none unless the copy accounts for them all
	FP    uint32 // the last frame's frame pointer
}

// A Mark is where a frame lies, and what tells one call of its function from another.
type Mark struct {
	SP uint32
	// Saved is a digest of the words just below SP, where the callee saved this frame's registers. It is 0 for a leaf.
	Saved uint32
}

// savedBytes holds a return address and six registers.
const savedBytes = 56

// Take makes n the note of a walk through a stack copy.
func (n *Note) Take(trace *walk.Trace, copied *frame.Stack) {
	n.Marks = n.Marks[:0]
	callee := copied.Base
	for i := trace.User; i < len(trace.Frames); i++ {
		f := &trace.Frames[i]
		switch f.Origin {
		case walk.Recorded:
			n.Marks = n.Marks[:0]
			return
		case walk.Skipped, walk.PassedOver: // a gap, which takes no room
			n.Marks = append(n.Marks, Mark{SP: uint32(callee)})
			continue
		}
		mark := Mark{SP: uint32(f.Core.SP)}
		from, to := max(callee, f.Core.SP-savedBytes)-copied.Base, f.Core.SP-copied.Base
		if from < to && to <= uint64(len(copied.Data)) {
			mark.Saved = digest(copied.Data[from:to])
		}
		n.Marks = append(n.Marks, mark)
		n.FP = uint32(f.Core.FP)
		callee = f.Core.SP
	}
}

// digest is 0 for a frame too small to hold a register.
func digest(words []byte) uint32 {
	if len(words) <= 16 {
		return 0
	}
	var h uint64
	for ; len(words) >= 8; words = words[8:] {
		h = (h<<7 | h>>57) + binary.LittleEndian.Uint64(words)
	}
	return uint32(h*0x9e3779b97f4a7c15>>32) | 1
}
