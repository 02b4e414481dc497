//go:build linux

package main

import "github.com/perfunwind/perfunwind/internal/testing/calltree"

// A workload is a recipe for one recording. Its commands are shell text, run in
// the workload's own folder with $PROGRAMS naming bench/programs and $PYTHON the
// interpreter. Most use a fixed amount of CPU time, which fixes the sample count.
type workload struct {
	name    string
	about   string
	tree    calltree.Options // if set, written to tree.c first
	prepare string
	record  string // flags for perf record
	command string
	form    form
	// plain names the workload that records the same thing as a plain file.
	// samply reads no other form, so this one stands in as the reference.
	plain string
}

// A form is the way a recording is stored and delivered.
type form int

const (
	plainFile form = iota
	compressed
	piped
)

const (
	dwarf       = "-F 10000 --call-graph dwarf"
	compileTree = "gcc -O2 -g -pthread tree.c -o tree"
)

var bigTree = calltree.Options{Seed: 1, Functions: 5000, Depth: 28}

var workloads = []workload{
	{
		name: "calltree", about: "a call tree of 5,000 functions",
		tree: bigTree, prepare: compileTree,
		record: dwarf, command: "./tree 5",
	},
	{
		name: "cpython", about: "CPython with debug info",
		record: dwarf, command: `"$PYTHON" "$PROGRAMS/mixed.py" 10`,
	},
	{
		name: "build", about: "a parallel build with gcc and clang",
		tree:   calltree.Options{Seed: 2, Functions: 150, Depth: 12},
		record: "-F 6000 --call-graph dwarf", command: `make -s -B -j4 -f "$PROGRAMS/build.mk"`,
	},
	{
		name: "sqlite", about: "the sqlite3 shell, sorting and joining",
		record: dwarf, command: `sh -c 'sqlite3 <"$PROGRAMS/queries.sql"'`,
	},
	{
		name: "rustc", about: "rustc -O on one file",
		record: "-F 20000 --call-graph dwarf", command: `rustc --edition 2021 -O --emit obj "$PROGRAMS/../stitch/programs/collections.rs"`,
	},
	{
		name: "hotspot", about: "the JVM's compiler: C++ with huge debug info (Debian's openjdk-17-dbg)",
		prepare: `sh "$PROGRAMS/has-jvm-debug-info.sh"`,
		record:  dwarf, command: `sh -c 'ulimit -t 10; java -Xcomp -XX:-TieredCompilation -XX:-UsePerfData "$PROGRAMS/Idle.java"; true'`,
	},
	{
		name: "system", about: "system-wide, with thousands of short processes",
		record: "-a " + dwarf, command: `sh "$PROGRAMS/short-processes.sh" 1000`,
	},
	{
		name: "go", about: "a Go program",
		prepare: `go build -C "$PROGRAMS/gowork" -o "$PWD/gowork"`,
		record:  dwarf, command: "./gowork -cpu 10s",
	},
	{
		name: "fp", about: "a million frame-pointer samples",
		tree:    calltree.Options{Seed: 3, Functions: 5000, Depth: 28, Plain: true},
		prepare: compileTree + " -fno-omit-frame-pointer",
		record:  "-F 20000 --call-graph fp", command: "./tree 25",
	},
	{
		name: "copy64k", about: "64 KB stack copies",
		record: "-F 2000 --call-graph dwarf,65528", command: `"$PYTHON" "$PROGRAMS/mixed.py" 7`,
	},
	{
		name: "jit", about: "a JIT map of 100,000 entries",
		prepare: `gcc -O2 -g "$PROGRAMS/jit.c" -o jit`,
		record:  dwarf, command: "./jit 10",
	},
	{
		name: "zstd", about: "the call tree, recorded with -z",
		tree: bigTree, prepare: compileTree,
		record: "-z " + dwarf, command: "./tree 5",
		form: compressed, plain: "calltree",
	},
	{
		name: "pipe", about: "the call tree, through a pipe",
		tree: bigTree, prepare: compileTree,
		record: dwarf, command: "./tree 5",
		form: piped, plain: "calltree",
	},
	{
		name: "tiny", about: "50 samples, so start-up is all there is",
		tree: calltree.Options{Seed: 4, Functions: 200, Depth: 16}, prepare: compileTree,
		record: "-F 1000 --call-graph dwarf", command: "./tree 0.025",
	},
}
