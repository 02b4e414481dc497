package step_test

import (
	"slices"
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/frames"
	"github.com/perfunwind/perfunwind/internal/unwind/step"
)

func TestWalk(t *testing.T) {
	p := unwindtest.New(t)
	stack, ids := p.Whole()
	stepper := step.Stepper{Table: p.Table, Locator: p.Locator}
	for words, want := range map[int]struct {
		frames int
		end    frame.End
	}{5: {4, frame.Root}, 4: {3, frame.CopyFull}, 0: {1, frame.CopyFull}} {
		for _, tracing := range []bool{false, true} {
			list := frames.List{Tracing: tracing}
			got := stepper.Walk(p.Sample("in_leaf", unwindtest.StackBase+8, stack[:words]...), &list)
			if got.End != want.end || !slices.Equal(list.Sites, ids[:want.frames]) {
				t.Errorf("%d words: %v (%v), want %v (%v)", words, list.Sites, got.End, ids[:want.frames], want.end)
			}
			if f := list.Frames(); tracing && words > 0 && (f[1].Origin != frames.Unwound || f[1].Core.SP != unwindtest.StackBase+8) {
				t.Errorf("the caller is %+v", f[1])
			}
		}
	}
}
