package rules_test

import (
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/unwindtest"
	"github.com/perfunwind/perfunwind/internal/unwind/rules"
)

func TestResolve(t *testing.T) {
	p := unwindtest.New(t)
	for _, c := range []struct {
		label       string
		method      rules.Method
		source, row string
	}{
		{"in_leaf", rules.Tables, ".eh_frame", "cfa=rsp+8 rip=[cfa-8]"},
		{"in_bare", rules.Auto, "instructions", "cfa=rsp+32 rip=[cfa-8]"},
		{"in_bare", rules.Tables, "nothing", ""},
		{"_start", rules.Auto, "the program's entry", ""},
	} {
		var d rules.Description
		d.Resolve(p.Table.At(p.Exact(c.label).ID), c.method)
		if d.Source != c.source || d.Format() != c.row {
			t.Errorf("%s: %q from %s, want %q from %s", c.label, d.Format(), d.Source, c.row, c.source)
		}
	}
}
