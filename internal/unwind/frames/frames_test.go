package frames

import (
	"testing"

	"github.com/perfunwind/perfunwind/dwarfunwind"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

func TestCompleteNearARoot(t *testing.T) {
	root := &dwarfunwind.Entry{Rule: dwarfunwind.Rule{Marks: rules.Root}}
	var l List
	l.Push(root)
	for beyond := range 6 {
		if l.Complete() != (beyond <= 4) {
			t.Errorf("with %d frames beyond the root, Complete is %v", beyond, l.Complete())
		}
		l.PushID(1)
	}
	l.Push(root)
	l.Pop()
	if l.Complete() {
		t.Error("a root that was removed still counts")
	}
}
