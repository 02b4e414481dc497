package step

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/reach"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

// The innermost frame's table can fail it in two known ways. Each has the step taken again by another row.

func (w *walk) mayRetake() bool { return w.list.Depth() == 1 && w.Table.Method != rules.Tables }

func (w *walk) retake(row *dwarfunwind.Row) bool {
	w.regsFromSample(w.list.User + 1)
	return w.apply(row) == frame.Continue
}

// retakeByCode takes the first step again by the instructions, after the tables
// led nowhere. Hand-written assembly can push without saying so, as glibc's i386 memcpy does.
func (w *walk) retakeByCode() bool {
	if !w.mayRetake() || w.arrival != 0 {
		return false
	}
	row := w.rowFromCode(w.list.Last())
	if row == nil || !w.retake(row) {
		return false
	}
	w.kind = place.Return
	w.arrival = inferred
	return true
}

func (st *Stepper) rowFromCode(id uint32) *dwarfunwind.Row {
	row, known := st.fromCode[id]
	if known {
		return row
	}
	st.Table.At(id).Inspect(func(p *place.Place) {
		if d := rules.FromCode(p); d != nil {
			row = &d.Row
		}
	})
	if st.fromCode == nil {
		st.fromCode = map[uint32]*dwarfunwind.Row{}
	}
	st.fromCode[id] = row
	return row
}

// retakePastRedZone leaves an innermost frame whose rule reads the caller's SP from
// below its own, where the copy does not reach. OpenSSL's AVX2 hashes do that, and
// keep the same pointer in their frame: it points at a return address whose call leads here.
func (w *walk) retakePastRedZone(id uint32) bool {
	const largestFrame = 4096
	if !w.mayRetake() || !w.sample.CPU.RedZoneCFA || w.Rows.Of(id).CFA.How != dwarfunwind.IsExpr {
		return false
	}
	stack := &w.sample.Copy
	word := uint64(stack.WordSize)
	for at := stack.Base; at-stack.Base < largestFrame; at += word {
		saved, _ := stack.Word(at)
		ra, ok := stack.Word(saved)
		if !ok || saved <= at || saved-stack.Base >= largestFrame {
			continue
		}
		if caller := w.Locator.Return(ra); caller == nil || w.Calls.Reach(caller, id) != reach.Does {
			continue
		}
		row := *w.Rows.Of(id)
		row.CFA = dwarfunwind.Loc{How: dwarfunwind.IsReg, Reg: w.sample.CPU.ABI.SP, Offset: int32(saved + word - stack.Base)}
		return w.retake(&row)
	}
	return false
}
