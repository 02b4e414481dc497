package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// The innermost frame's table can fail it in two known ways. Each has the step taken again by another row.

// secondOpinion takes the first step again by the instructions, after the tables
// led nowhere. Hand-written assembly can push without saying so, as glibc's i386 memcpy does.
func (w *Walker) secondOpinion() bool {
	if len(w.Frames) != w.user+1 || w.pending&^markTrack != 0 || w.sites.method == Tables {
		return false
	}
	id := w.Frames[w.user]
	row, known := w.opinions[id]
	if !known {
		w.sites.inspect(id, func(p *place) {
			if d := (description{abi: p.Arch.ABI()}); d.fromCode(p, false) {
				row = &d.row
			}
		})
		w.opinions[id] = row
	}
	if row == nil || !w.retakeFirstStep(row) {
		return false
	}
	w.pending |= markDoubted
	return true
}

// retakeFirstStep leaves the innermost frame by another row than its own.
func (w *Walker) retakeFirstStep(row *dwarfunwind.Row) bool {
	w.fullFromSample(w.user + 1)
	return w.stepFull(row) == frame.Continue
}

// stepPastRedZone leaves an innermost frame whose rule reads the caller's SP from
// below its own, where the copy does not reach. OpenSSL's AVX2 hashes do that, and
// keep the same pointer in their frame: it points at a return address whose call leads here.
func (w *Walker) stepPastRedZone(id uint32) bool {
	const largestFrame = 4096
	if w.sites.method == Tables || w.arch != frame.AMD64 || len(w.Frames) != w.user+1 || w.row(id).CFA.How != dwarfunwind.IsExpr {
		return false
	}
	base := w.Stack.Base
	for at := base; at-base < largestFrame; at += 8 {
		saved, _ := w.Stack.Word(at)
		ra, ok := w.Stack.Word(saved)
		if !ok || saved <= at || saved-base >= largestFrame {
			continue
		}
		if caller := w.returnSite(ra); caller == nil || w.reach(caller, id) != doesReach {
			continue
		}
		row := *w.row(id)
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: w.abi.SP, Offset: int32(saved + 8 - base)}
		return w.retakeFirstStep(&row)
	}
	return false
}
