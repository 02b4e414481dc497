package shape_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/shape"
)

func TestShapesAndCauses(t *testing.T) {
	p := unwindtest.New(t)
	shapes := shape.New(p.Table, arch.Of(frame.AMD64))
	if got := shapes.Of(p.Return("in_inner").ID); got != shape.Framed {
		t.Errorf("a call in inner has the shape %d", got)
	}
	var causes shape.Causes
	for label, want := range map[string]shape.Cause{"in_leaf": shape.FramelessLeaf, "inner": shape.PrologueOrEpilogue} {
		e := p.Exact(label)
		if got := causes.Of(p.Table.At(e.ID), &e.Rule); shapes.Of(e.ID) != shape.Frameless || got != want {
			t.Errorf("%s: shape %d as %v, want frameless as %v", label, shapes.Of(e.ID), got, want)
		}
	}
}
