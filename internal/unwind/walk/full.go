package walk

import (
	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/frame"
)

// A walk tracks only the core registers. These steps use them all.

// stepFull takes a step with all registers, and has the core ones follow.
func (w *Walker) stepFull(row *dwarfunwind.Row) frame.End {
	end := row.Step(w.abi, &w.full, &w.Stack)
	if end == frame.Continue {
		w.Core = w.full.Core(w.abi)
	}
	return end
}

func (w *Walker) fullFromSample(index int) {
	w.Sample.UserRegs(w.kernel, &w.full)
	w.fullAt = index
}

// fullFromCore forgets all other registers, for a frame that was reached by a step with no row.
func (w *Walker) fullFromCore(index int) {
	w.full.Known, w.fullAt = 0, index
	w.full.Set(w.abi.PC, w.Core.PC)
	w.full.Set(w.abi.SP, w.Core.SP)
	w.full.Set(w.abi.FP, w.Core.FP)
	w.full.Set(w.abi.AltFP, w.Core.AltFP)
}

// stepByRow serves the rare rule that needs any register. It first takes the
// steps since the last such rule again, this time with all registers.
func (w *Walker) stepByRow(id uint32) frame.End {
	if w.fullAt < 0 {
		w.fullFromSample(w.user)
	}
	for ; w.fullAt < len(w.Frames)-1; w.fullAt++ {
		if end := w.row(w.Frames[w.fullAt]).Step(w.abi, &w.full, &w.Stack); end != frame.Continue {
			return end
		}
	}
	end := w.stepFull(w.row(id))
	if end == frame.Continue {
		w.fullAt++
	}
	return end
}

func (w *Walker) row(id uint32) *dwarfunwind.Row {
	row := w.rows[id]
	if row == nil {
		d := new(description)
		w.sites.resolve(w.sites.At(id), d)
		row = &d.row
		w.rows[id] = row
	}
	return row
}
