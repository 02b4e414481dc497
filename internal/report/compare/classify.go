// Package compare walks each sample of a DWARF recording both ways, by frame
// pointers and by unwind tables, and says where they differ and whose fault that is.
package compare

import (
	"slices"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/walk"
)

// A class is how the two walks of a sample compare.
type class uint8

const (
	same class = iota
	fpSkipped
	fpShort
	fpDiverged
	dwarfShort
	unknown
	numClasses
)

func (c class) blames() bool { return c == fpSkipped || c == fpShort || c == fpDiverged }

// A pair is the user frames of a sample's two walks.
type pair struct {
	dwarf, fp       []walk.Frame
	dwarfEnd, fpEnd frame.End
	root            int  // the index of the innermost root in dwarf, or -1
	inferred        bool // tables alone would have stopped before it
	leftCode        bool // the chain went on to an address that is not code
}

// A judgement is a pair's class, and where the chain failed.
type judgement struct {
	class class
	// gaps has the DWARF frames whose callers the chain did not show. None ends with the last frame.
	gaps [][]walk.Frame
	fp   int // how many of the chain's frames lie within the root
}

// judge lines the chain up with the DWARF stack. The worst fault decides the class.
func (p *pair) judge(j *judgement) {
	*j = judgement{gaps: j.gaps[:0], fp: len(p.fp)}
	if len(p.dwarf) == 0 || len(p.fp) == 0 {
		j.class = unknown
		return
	}
	last, complete := len(p.dwarf)-1, p.dwarfEnd == frame.Root
	if p.root >= 0 {
		last = p.root
	}

	at := 0 // the chain has got to dwarf[at]
	var beyond, diverged bool
	for i := 1; i < len(p.fp) && !beyond && !diverged; i++ {
		if at >= last && complete {
			j.fp = i
			break
		}
		// Both read the same return address from the same slot. On ARM the chain's SP is only a lower bound.
		step := p.fp[i].Core
		ahead := slices.IndexFunc(p.dwarf[at+1:], func(d walk.Frame) bool { return d.Core.PC == step.PC && d.Core.SP >= step.SP })
		switch {
		case ahead < 0:
			beyond = !complete && step.SP > p.dwarf[last].Core.SP
			diverged = !beyond
			continue
		case ahead > 0:
			j.gaps = append(j.gaps, p.dwarf[at:min(at+ahead, last)])
		}
		at += ahead + 1
		if at > last {
			j.fp = i
		}
	}

	if at < last {
		j.gaps = append(j.gaps, p.dwarf[at:last])
	}
	switch leftCopy := p.fpEnd.RanOut() && p.dwarfEnd.RanOut(); {
	case at < last && (diverged || p.leftCode && !beyond):
		j.class = fpDiverged
	case at < last && !beyond && !leftCopy:
		j.class = fpShort
	case len(j.gaps) > 0:
		j.class = fpSkipped
	case complete && !p.inferred:
		j.class = same
	case complete, beyond, leftCopy && last > 0, p.switchesStack():
		j.class = dwarfShort
	default:
		j.class = unknown
	}
}

// switchesStack reports whether both walks stopped where the chain leads to another stack, which a kernel would follow.
func (p *pair) switchesStack() bool {
	return (p.dwarfEnd == frame.GoSystemStack || p.dwarfEnd == frame.OtherStack) && p.fp[len(p.fp)-1].Core.FP != 0
}
