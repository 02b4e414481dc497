package sites_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/sites"
)

func TestLocatorsShareIDs(t *testing.T) {
	p := unwindtest.New(t)
	other := sites.NewLocator(p.Table)
	other.Use(p.Sample("in_leaf", 0))
	id := other.Return(p.Labels["in_inner"]).ID
	if p.Return("in_inner").ID != id || p.Exact("in_inner").ID == id || p.Table.At(id).Offset != p.Labels["in_inner"]-1-0x400000 {
		t.Errorf("site %d is %+v", id, p.Table.At(id))
	}
	if e := other.Return(unwindtest.StackBase); e != nil {
		t.Errorf("the stack has the site %d", e.ID)
	}
}
