package calltree

import (
	"strings"
	"testing"
)

func TestVerdict(t *testing.T) {
	judge := NewJudge("OUTLINED word t_0(word x) {\n\tmemcpy(a, b, n);\n}\nOUTLINED word t(word x) {\n\tx = t_0(x);\n}\n")
	for stack, want := range map[string]Verdict{
		"_start;main;run;t;t_0":                        Exact,
		"worker;run;t.part.0;t_0;__memmove_avx":        Exact,
		"main;run;clock_gettime":                       Exact,
		"main;run;t;qsort;msort;on_compare;t_1":        Exact,
		"main;run;t;raise;__restore_rt;on_signal;t_12": Exact,
		"t;t_0":                                  Short,
		"[incomplete: stack copy full];t_0":      Short,
		"main;run;[missing caller];t_0":          Short,
		"main;run;t_0":                           Wrong,
		"main;t;t_0":                             Wrong,
		"main;run;t;t;t_0":                       Wrong,
		"main;run;t;stranger;t_0":                Wrong,
		"main;run;t;memcpy":                      Wrong,
		"main;run;t;libc.so.6+0x1a40":            Wrong,
		"[incomplete: corrupt stack];main;run;t": Wrong,
		"_start;main":                            Other,
		"main;run;t;[missing caller];memcpy":     Other,
	} {
		stacks, err := ParseFolded(stack + " 1\n")
		if err != nil {
			t.Fatal(err)
		}
		if got := judge.Verdict(stacks[0].Frames); got != want {
			t.Errorf("%s is %v, want %v", stack, got, want)
		}
	}
}

func TestGenerate(t *testing.T) {
	opts := Options{Seed: 7, Functions: 300, Depth: 9}
	program := Generate(opts)
	if program != Generate(opts) {
		t.Error("one seed gave two programs")
	}
	bodies := NewJudge(program.Source()).bodies
	delete(bodies, "run")
	if len(bodies) != opts.Functions {
		t.Errorf("the judge found %d functions, want %d", len(bodies), opts.Functions)
	}
	for name := range bodies {
		path := pathToRun(name)
		if depth := len(path) - 2; depth > opts.Depth {
			t.Errorf("%s is at depth %d", name, depth)
		}
		if name != "t" && !strings.Contains(bodies[path[1]], name) {
			t.Errorf("%s does not call %s", path[1], name)
		}
	}
}
