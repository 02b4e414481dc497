package chain

import (
	"cmp"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/fpwalk"
	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/place"
	"github.com/perfunwind/perfunwind/internal/unwind/sample"
)

// Plain follows frame pointers through the stack copy as a kernel would, looking at no code.
// Where a CPU has no one layout, each binary's own is used.
// strayed says that it ended on a return address that is not code, which a kernel would have recorded.
func (f *Follower) Plain(s *sample.Sample, list *frames.List) (end frame.End, strayed bool) {
	layout := &fpwalk.Layouts(s.CPU.Arch)[0]
	if program := s.Input.Space.Program; s.CPU.MixedLayouts && program != nil {
		layout = cmp.Or(f.layouts.usualIn(program), layout)
	}
	var last *dwarfunwind.Entry
	end = fpwalk.Follow(s.Core, &s.Copy, func(core frame.Core) *fpwalk.Layout {
		var e *dwarfunwind.Entry
		if last == nil {
			e = f.locator.User(core.PC, place.Exact)
		} else {
			e = f.locator.Return(core.PC)
			strayed = e == nil && core.PC != 0
		}
		if e == nil {
			return nil
		}
		last = e
		list.Push(e)
		list.Note(frames.Unwound, core)
		if e.Rule.End() == frame.Root {
			return nil
		}
		if s.CPU.MixedLayouts {
			layout = cmp.Or(f.layouts.usualIn(f.table.At(e.ID).Module), layout)
		}
		return layout
	})
	switch {
	case last == nil:
		return frame.Unmapped, false
	case end == frame.NoFramePointer || last.Rule.End() == frame.GoSystemStack:
		return f.end(last, list), strayed
	}
	return end, false
}
