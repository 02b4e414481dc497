//go:build linux

// Bench times perfunwind beside its peers and prints Markdown tables.
//
//	go run ./bench [flags] [workload...]
//
// Workloads are recorded once, which needs perf and in practice root, and kept
// in the folder given by -dir. Delete a workload's folder to record it again.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// bench holds the settings of one run.
type bench struct {
	dir        string // recordings and outputs
	module     string // root of the source tree
	self       string // this program, for its helpers
	perfunwind string
	baseline   string
	samply     string
	perf       string
	python     string
	tools      []string
	runs       int
	timeout    time.Duration
	cold       bool
	smallPages bool
	recordOnly bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var err error
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		err = helpers[os.Args[1]](os.Args[2:])
	} else {
		err = run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// helpers are jobs that bench runs in a fresh copy of itself.
var helpers = map[string]func(args []string) error{
	"helper-launch":     launch,
	"helper-touch":      touch,
	"helper-decompress": decompress,
	"helper-drain":      drain,
}

func run() error {
	var b bench
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "perfunwind-bench"), "`folder` that keeps the recordings")
	flag.StringVar(&b.perfunwind, "perfunwind", "", "time this `binary` instead of building one")
	flag.StringVar(&b.baseline, "baseline", "perfunwind", "another build's `binary`, for the tool baseline")
	flag.StringVar(&b.samply, "samply", "samply", "samply's `binary`")
	flag.StringVar(&b.perf, "perf", "perf", "the `binary` whose perf script is timed")
	flag.StringVar(&b.python, "python", "python3-dbg", "a CPython `binary` with debug info")
	tools := flag.String("tools", "full,none,j1,samply,floor", "what to time, out of "+strings.Join(toolKeys, ","))
	flag.IntVar(&b.runs, "n", 5, "runs to take the median of")
	flag.DurationVar(&b.timeout, "timeout", 2*time.Minute, "limit for one run")
	flag.BoolVar(&b.cold, "cold", false, "drop the recording from the page cache before each run")
	flag.BoolVar(&b.smallPages, "small-pages", false, "cache the recording in single pages, as file systems without large folios do")
	flag.BoolVar(&b.recordOnly, "record", false, "record the workloads and time nothing")
	flag.Usage = usage
	flag.Parse()

	b.tools = strings.Split(*tools, ",")
	for _, key := range b.tools {
		if !slices.Contains(toolKeys, key) {
			return fmt.Errorf("no tool %q; see -h", key)
		}
	}
	if b.runs < 1 {
		return errors.New("-n must be at least 1")
	}
	chosen, err := choose(flag.Args())
	if err != nil {
		return err
	}
	if err := b.setUp(); err != nil {
		return err
	}
	var errs []error
	for _, w := range chosen {
		if err := b.workload(w); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", w.name, err))
		}
	}
	return errors.Join(errs...)
}

func usage() {
	fmt.Fprint(os.Stderr, "usage: go run ./bench [flags] [workload...]\n\nWorkloads (default: all):\n")
	for _, w := range workloads {
		fmt.Fprintf(os.Stderr, "  %-10s%s\n", w.name, w.about)
	}
	fmt.Fprint(os.Stderr, "\nFlags:\n")
	flag.PrintDefaults()
}

// choose returns the named workloads, or all of them if there are no names.
func choose(names []string) ([]workload, error) {
	if len(names) == 0 {
		return workloads, nil
	}
	var chosen []workload
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no workload %q; see -h", name)
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

// setUp finds the source tree and builds perfunwind if it is to be timed.
func (b *bench) setUp() error {
	module, err := capture(exec.Command("go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		return err
	}
	b.module = strings.TrimSpace(string(module))
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	timed := slices.ContainsFunc(b.tools, func(key string) bool { return slices.Contains(ourKeys, key) })
	if b.recordOnly || b.perfunwind != "" || !timed {
		return nil
	}
	b.perfunwind = filepath.Join(b.dir, "perfunwind")
	_, err = capture(exec.Command("go", "build", "-C", b.module, "-o", b.perfunwind, "./cmd/perfunwind"))
	return err
}

// workload records w if need be, times the tools on it and prints its table.
func (b *bench) workload(w workload) error {
	rec, err := b.recording(w)
	if err != nil {
		return err
	}
	info, err := os.Stat(rec.path)
	if err != nil {
		return err
	}
	fmt.Printf("### %s\n\n%s: %d samples, %.1f MB.\n\n", w.name, w.about, rec.samples, float64(info.Size())/1e6)
	if b.recordOnly {
		return nil
	}
	out, err := os.MkdirTemp(b.dir, "out")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(out) }()
	tools, err := b.toolsFor(w, rec, filepath.Join(out, "result"))
	if err != nil {
		return err
	}
	rows := b.race(tools)
	fmt.Println(table(rows))
	var errs []error
	for _, r := range rows {
		if r.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", r.name, r.err))
		}
	}
	return errors.Join(errs...)
}
