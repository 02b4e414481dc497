// Package calltree writes C programs whose true stacks are known without an
// unwinder, and judges profiles of them.
//
// The call graph is a tree and a function's name is its path: t_3_1 has the one
// caller t_3, which has the one caller t. That is called by run, from main on
// one thread and from worker on another. The innermost tree function of a
// sample therefore says what the rest of its stack must be.
package calltree

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Options says which program to generate. Equal options give equal programs.
type Options struct {
	Seed      uint64
	Functions int // size of the tree
	Depth     int // longest path below t; at least 1
	// Plain leaves out signal handlers, qsort callbacks and realigned frames,
	// which a frame-pointer walk cannot cross.
	Plain bool
}

// Program is C source in two parts, so that the tree can go in a library.
// It needs -pthread, and takes as argument the CPU seconds that each of its
// two threads is to use.
type Program struct {
	Tree string
	// Main compiled with -DLIBRARY='"PATH"' finds the tree with dlopen.
	Main string
}

// Source returns the program as one translation unit.
func (p Program) Source() string { return p.Tree + p.Main }

var (
	//go:embed c/prelude.c
	prelude string
	//go:embed c/main.c
	mainSource string
)

// An edge is the way a function is reached from its caller.
type edge uint8

const (
	direct edge = iota
	inlined
	byPointer
	byQsort
	bySignal
)

// calls holds the statement for each edge.
var calls = [...]string{
	direct:    "x = %s(x);",
	inlined:   "x = %s(x);",
	byPointer: "{ step *volatile callee = %s; x = callee(x); }",
	byQsort:   "{ char two[2] = {0}; HAND_OVER(%s, x, qsort(two, 2, 1, on_compare)); }",
	// A signal costs as much as hundreds of calls, so most passes skip it.
	bySignal: "if (x >> 9 & 31) x++; else HAND_OVER(%s, x, raise(SIGUSR1));",
}

// A shape is the code around a function's calls that decides its frame.
type shape struct{ enter, leave string }

var plainShapes = []shape{
	{},
	{},
	{"word local[24]; OPAQUE(local);", "OPAQUE(local);"},
	{"void *grown = alloca(8 + x % 80); OPAQUE(grown);", "OPAQUE(grown);"},
	// Live across the calls, these fill the callee-saved registers.
	{"word a = x, b = x, c = x, d = x, e = x; PIN(a); PIN(b); PIN(c); PIN(d); PIN(e);", "x ^= a + b + c + d + e;"},
	// An exit before the prologue invites shrink-wrapping.
	{"if ((x >> 7 & 15) == 0) return x * 69069 + 1;", ""},
}

// realigned makes GCC describe the frame with DWARF expressions.
var realigned = shape{
	"_Alignas(64) char line[64]; void *grown = alloca(8 + x % 40); OPAQUE(line); OPAQUE(grown);",
	"OPAQUE(line); OPAQUE(grown);",
}

type function struct {
	name    string
	depth   int
	edge    edge
	path    uint8 // a bit for each kind of edge between t and here
	callees []*function
}

// Generate returns the program for opts.
func Generate(opts Options) Program {
	rng := rand.New(rand.NewPCG(opts.Seed, 0))
	shapes := plainShapes
	if !opts.Plain {
		shapes = slices.Concat(shapes, []shape{realigned})
	}
	var b strings.Builder
	b.WriteString(prelude)
	// Callees come first, so nothing needs declaring.
	for _, f := range slices.Backward(grow(rng, opts)) {
		linkage, frame := "INLINED", shape{}
		if f.edge != inlined {
			linkage, frame = "OUTLINED", shapes[rng.IntN(len(shapes))]
		}
		body := []string{frame.enter, work(rng)}
		for _, callee := range f.callees {
			body = append(body, fmt.Sprintf(calls[callee.edge], callee.name))
		}
		// Using x after the last call keeps it from becoming a tail call.
		body = append(body, frame.leave, "PIN(x);", "return x;")
		body = slices.DeleteFunc(body, func(s string) bool { return s == "" })
		fmt.Fprintf(&b, "\n%s word %s(word x) {\n\t%s\n}\n", linkage, f.name, strings.Join(body, "\n\t"))
	}
	return Program{Tree: b.String(), Main: mainSource}
}

// grow returns the tree's functions, each after its caller.
func grow(rng *rand.Rand, opts Options) []*function {
	all := []*function{{name: "t"}}
	for len(all) < opts.Functions {
		// Extending the newest function makes long chains; any other, breadth.
		caller := all[len(all)-1]
		if rng.IntN(5) < 2 {
			caller = all[rng.IntN(len(all))]
		}
		if caller.depth >= max(opts.Depth, 1) {
			continue
		}
		e := pickEdge(rng)
		// A second signal frame on one path would overflow an 8 KiB stack copy.
		if e >= byQsort && (opts.Plain || caller.path&(1<<e) != 0) {
			e = direct
		}
		f := &function{
			name:  fmt.Sprintf("%s_%d", caller.name, len(caller.callees)),
			depth: caller.depth + 1,
			edge:  e,
			path:  caller.path | 1<<e,
		}
		caller.callees = append(caller.callees, f)
		all = append(all, f)
	}
	return all
}

func pickEdge(rng *rand.Rand) edge {
	switch n := rng.IntN(20); {
	case n < 12:
		return direct
	case n < 16:
		return inlined
	case n < 18:
		return byPointer
	case n < 19:
		return byQsort
	default:
		return bySignal
	}
}

// work returns what a function does itself. Short loops put many samples in
// prologues and epilogues; the calls put some in libc, the vDSO and the kernel.
// The random constant keeps linkers from folding two functions into one.
func work(rng *rand.Rand) string {
	salt := rng.Uint32()>>1 | 1
	switch n := rng.IntN(50); {
	case n < 1:
		return fmt.Sprintf("CHURN(x, 1, %d); x += syscall(SYS_getuid);", salt)
	case n < 9:
		return fmt.Sprintf("CHURN(x, 1, %d); memcpy(scratch, scratch + 256, copy_length);", salt)
	case n < 17:
		return fmt.Sprintf("CHURN(x, 1, %d); clock_gettime(CLOCK_MONOTONIC, &moment); x += moment.tv_nsec;", salt)
	default:
		return fmt.Sprintf("CHURN(x, %d, %d);", []int{2, 3, 10, 48}[rng.IntN(4)], salt)
	}
}
