package profile_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/base/work"
	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// An eventTotal is an event's samples and the sum of their periods.
type eventTotal struct{ Samples, Weight int64 }

// eventTotals adds up a profile's columns, by the name of each event's weight.
func eventTotals(t *testing.T, result *profile.Result) map[string]eventTotal {
	t.Helper()
	p, err := result.Profile()
	if err != nil {
		t.Fatal(err)
	}
	totals := map[string]eventTotal{}
	for i, column := range p.SampleType {
		if !strings.HasSuffix(column.Type, "samples") {
			continue
		}
		var total eventTotal
		for _, s := range p.Sample {
			total.Samples, total.Weight = total.Samples+s.Value[i], total.Weight+s.Value[i+1]
		}
		totals[p.SampleType[i+1].Type] = total
	}
	return totals
}

func checkSame[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func decimal(t *testing.T, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// stopped returns the problems that say where reading had to stop.
func stopped(result *profile.Result) (texts []string) {
	for _, p := range result.Stats.Problems {
		if strings.Contains(p.What, "stopped at") {
			texts = append(texts, p.What)
		}
	}
	return texts
}

// convertPiped converts data that arrives through a real pipe.
func convertPiped(t *testing.T, data []byte, opts profile.Options) *profile.Result {
	t.Helper()
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	go func() {
		_, _ = in.Write(data) // a reader that stops early fails the test itself
		in.Close()
	}()
	opts.Stdin = out
	return convertRecording(t, "-", opts)
}

func TestPublicRecordings(t *testing.T) {
	dir := filepath.Join(testenv.CorpusDir(t), "public")
	rows := strings.Split(strings.TrimSpace(readText(t, filepath.Join(dir, "expected.tsv"))), "\n")[1:]
	if len(rows) < 66 {
		t.Fatalf("only %d recordings", len(rows))
	}
	deltas := regexp.MustCompile(`LEADER-SAMPLING.* (\d+) counter deltas: cycles (\d+), instructions (\d+)`)
	opts := profile.Options{SymFS: t.TempDir(), BuildIDDir: t.TempDir()}
	for _, row := range rows {
		cells := strings.Split(row, "\t")
		t.Run(cells[0], func(t *testing.T) {
			result, notes := convertRecording(t, filepath.Join(dir, cells[0]), opts), cells[4]
			totals, want := eventTotals(t, result), eventTotal{decimal(t, cells[1]), decimal(t, cells[2])}
			if m := deltas.FindStringSubmatch(notes); m != nil {
				want = eventTotal{decimal(t, m[1]), decimal(t, m[2]) + decimal(t, m[3])}
				checkSame(t, decimal(t, m[2]), totals["cycles"].Weight)
			}
			if strings.Contains(notes, "hybrid") {
				checkSame(t, map[string]eventTotal{"cycles": want}, totals)
			}
			var got eventTotal
			for _, total := range totals {
				got.Samples, got.Weight = got.Samples+total.Samples, got.Weight+total.Weight
			}
			checkSame(t, want, got)
			if damage := stopped(result); (len(damage) > 0) != strings.Contains(notes, "TRAILING-TEXT") {
				t.Errorf("damage: %q", damage)
			}
			if bad := stacksOf(t, result).Where(func(s calltree.Stack) bool { return s.Root() == damagedSample }); len(bad) > 0 {
				t.Errorf("%d samples are taken for damaged", bad.Samples())
			}
		})
	}
}

const damagedSample = "[incomplete: damaged sample]"

func TestCorpusOfForms(t *testing.T) {
	dir := testenv.Corpus(t, "x86")
	opts := profile.Options{
		SymFS: filepath.Join(dir, "root"), Kallsyms: filepath.Join(dir, "kallsyms"), VDSOs: []string{filepath.Join(dir, "vdso.so")},
	}
	for _, c := range []corpusCase{
		{name: "zstd", source: "gcc", samples: 1799},
		{name: "perf7-z", source: "gcc", samples: 1000},
		{name: "pipe", source: "gcc", samples: 916},
		{name: "threads-dir", source: "gcc", samples: 1799},
		{name: "killed", source: "gcc", samples: 1246},
		{name: "split-dwarf", samples: 980},
		{name: "dwz", samples: 952},
	} {
		c.minExact, c.maxWrong = 97, 0.5
		t.Run(c.name, func(t *testing.T) { c.check(t, dir, opts) })
	}
}

// busySource spends a tenth of a second of CPU time in inner, touches some new
// pages, and prints a line. Given an argument, it then goes on until stdin ends.
const busySource = `
#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
volatile int sink;
KEEP void inner(void) { for (int i = 0; i < 1000000; i++) sink++; }
KEEP void outer(void) { inner(); sink++; }
int main(int argc, char **argv) {
	while (clock() < CLOCKS_PER_SEC / 10) {
		outer();
		*(volatile char *)malloc(8192) = 1;
	}
	if (argc > 1 && write(1, "\n", 1))
		for (struct pollfd in = {0, POLLIN}; !poll(&in, 1, 0);) outer();
}`

func inInner(s calltree.Stack) bool { return slices.Contains(s.Frames, "inner") }

// checkBusy checks that the program has samples, and that all those in inner have their callers.
func checkBusy(t *testing.T, result *profile.Result) {
	t.Helper()
	busy := stacksOf(t, result).Where(inInner)
	broken := busy.Where(func(s calltree.Stack) bool {
		return !strings.Contains(strings.Join(s.Frames, " "), "inner outer main ") || s.Root() != "_start"
	})
	if len(busy) == 0 || len(broken) > 0 {
		t.Errorf("%d samples in inner, of which these lack callers:\n%v", busy.Samples(), broken)
	}
}

// scriptTotals returns perf's own totals.
func scriptTotals(t *testing.T, path string) map[string]eventTotal {
	t.Helper()
	totals := map[string]eventTotal{}
	for line := range strings.Lines(testenv.Run(t, "perf", "script", "-F", "period,event", "-G", "-i", path)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			name, _, _ := strings.Cut(strings.TrimSuffix(fields[1], ":"), "/")
			totals[name] = eventTotal{totals[name].Samples + 1, totals[name].Weight + decimal(t, fields[0])}
		}
	}
	if len(totals) == 1 {
		return map[string]eventTotal{"cpu": totals["cpu-clock"]}
	}
	return totals
}

// sampleEnds returns the offset at which each whole sample of an uncompressed recording ends.
func sampleEnds(data []byte) (ends []int) {
	le := binary.LittleEndian
	at, end := 16, len(data)
	if le.Uint64(data[8:]) != 16 {
		if at = int(le.Uint64(data[40:])); le.Uint64(data[48:]) > 0 {
			end = at + int(le.Uint64(data[48:]))
		}
	}
	for at+8 <= end {
		kind := le.Uint32(data[at:])
		if at += int(le.Uint16(data[at+6:])); kind == 9 && at <= end {
			ends = append(ends, at)
		}
	}
	return ends
}

func TestFreshRecordings(t *testing.T) {
	if runtime.GOARCH != "amd64" || testing.Short() {
		t.Skip("builds and records an x86-64 program")
	}
	program := testenv.Compile(t, "gcc", busySource, testenv.Temp(t, "busy"), "-O2")
	opts := profile.Options{BuildIDDir: t.TempDir(), Symbolize: profile.SymbolizeFunctions}
	const dwarf = "-F 999 --call-graph dwarf "
	plain := testenv.Record(t, strings.Fields(dwarf), program)
	perfRecord := func(output, flags string, command ...string) *exec.Cmd {
		args := slices.Concat(strings.Fields("record -q -N -e cpu-clock "+flags), []string{"-o", output, "--"}, command)
		return exec.CommandContext(t.Context(), "perf", args...)
	}

	for name, flags := range map[string]string{
		"compressed 64 KB copies": "-F 999 -z --call-graph dwarf,65528",
		"threads":                 dwarf + "--threads",
		"compressed threads":      dwarf + "--threads -z",
		"group":                   dwarf + "-e {task-clock,page-faults}",
		"leader sampling":         dwarf + "-e {task-clock,page-faults}:S",
		"tracepoint":              dwarf + "-e syscalls:sys_enter_clock_gettime",
	} {
		t.Run(name, func(t *testing.T) {
			if name == "tracepoint" && !strings.Contains(testenv.Run(t, "perf", "list", "tracepoint"), "sys_enter_clock_gettime") {
				testenv.Unavailable(t, "needs tracefs")
			}
			path := testenv.Record(t, strings.Fields(flags), program)
			result := convertRecording(t, path, opts)
			checkBusy(t, result)
			checkSame(t, scriptTotals(t, path), eventTotals(t, result))
			checkSame(t, nil, stopped(result))
		})
	}

	t.Run("no call graph", func(t *testing.T) {
		path := testenv.Record(t, nil, program)
		result := convertRecording(t, path, opts)
		checkSame(t, scriptTotals(t, path), eventTotals(t, result))
		checkRoots(t, stacksOf(t, result).Where(inInner), "[incomplete: no call graph recorded]")
	})

	var piped bytes.Buffer
	t.Run("live on stdin", func(t *testing.T) {
		perf, opts := perfRecord("-", dwarf, program), opts
		out, err := perf.StdoutPipe()
		if err = cmp.Or(err, perf.Start()); err != nil {
			t.Fatal(err)
		}
		opts.Stdin = io.TeeReader(out, &piped)
		result := convertRecording(t, "-", opts)
		if err := perf.Wait(); err != nil {
			t.Fatal(err)
		}
		checkBusy(t, result)
		checkSame(t, int64(len(sampleEnds(piped.Bytes()))), result.Stats.Samples)
	})

	forms := map[string][]byte{"file": []byte(readText(t, plain))}
	if piped.Len() > 0 {
		forms["pipe"] = piped.Bytes()
	}
	for form, data := range forms {
		t.Run(form+" in every wrapping", func(t *testing.T) { checkWrappings(t, data, opts) })
		t.Run(form+" damaged", func(t *testing.T) { checkDamaged(t, data, opts) })
	}

	t.Run("killed", func(t *testing.T) {
		path := testenv.Temp(t, "perf.data")
		script := `until [ $(wc -c <"$1") -gt 500000 ]; do "$0"; done; kill -9 $PPID`
		if perfRecord(path, dwarf, "sh", "-c", script, program, path).Run() == nil {
			t.Fatal("perf was not killed")
		}
		result := convertRecording(t, path, opts)
		checkBusy(t, result)
		checkSame(t, int64(len(sampleEnds([]byte(readText(t, path))))), result.Stats.Samples)
		if damage := stopped(result); len(damage) != 1 || !strings.Contains(damage[0], "killed") {
			t.Errorf("damage: %q", damage)
		}
	})

	t.Run("lost samples", func(t *testing.T) {
		// The buffer overflows while perf is stopped.
		path := testenv.Record(t, strings.Fields("-m 1 -g"), "sh", "-c", `kill -STOP $PPID; "$0"; kill -CONT $PPID; "$0"`, program)
		var want int64
		script := testenv.Run(t, "perf", "script", "--show-lost-events", "-F", "period", "-G", "-i", path)
		for _, m := range regexp.MustCompile(`PERF_RECORD_LOST lost (\d+)`).FindAllStringSubmatch(script, -1) {
			want += decimal(t, m[1])
		}
		// Since 6.1, perf ends with a total that includes losses that the kernel had no room left to report.
		var total int64
		for _, m := range regexp.MustCompile(`lost samples :(\d+)`).FindAllStringSubmatch(testenv.Run(t, "perf", "report", "-D", "-i", path), -1) {
			total += decimal(t, m[1])
		}
		if got := convertRecording(t, path, opts).Stats.Lost; got == 0 || got != cmp.Or(total, want) {
			t.Errorf("%d samples lost; perf saw %d go, and ends with a total of %d", got, want, total)
		}
	})

	t.Run("system-wide", func(t *testing.T) { checkSystemWide(t, program, opts) })
}

func checkWrappings(t *testing.T, data []byte, opts profile.Options) {
	path := testenv.Temp(t, "perf.data")
	save := func(data []byte) string {
		if err := os.WriteFile(path, data, 0o644); err != nil {
			t.Fatal(err)
		}
		return path
	}
	want := fold(stacksOf(t, convertRecording(t, save(data), opts)))
	for _, wrapped := range []string{string(data), testenv.Run(t, "gzip", "-c", path), testenv.Run(t, "zstd", "-c", "--long", path)} {
		for _, result := range []*profile.Result{convertRecording(t, save([]byte(wrapped)), opts), convertPiped(t, []byte(wrapped), opts)} {
			checkSame(t, want, fold(stacksOf(t, result)))
			checkSame(t, nil, stopped(result))
		}
	}
}

func checkDamaged(t *testing.T, data []byte, opts profile.Options) {
	opts.Symbolize = profile.SymbolizeNone
	ends := sampleEnds(data)
	check := func(data []byte, samples int, says string) {
		t.Helper()
		result := convertPiped(t, data, opts)
		if damage := stopped(result); result.Stats.Samples != int64(samples) || len(damage) != 1 || !strings.Contains(damage[0], says) {
			t.Errorf("%d samples and damage %q, want %d and %q", result.Stats.Samples, damage, samples, says)
		}
	}
	for i := 0; i < len(ends); i += len(ends)/8 + 1 {
		end := ends[i]
		check(data[:end-1], i, "cut short")
		check(data[:end+3], i+1, fmt.Sprintf("stopped at byte %d with 3 bytes left", end))
		check(slices.Concat(data[:end], []byte("garbage!"), data[end+8:]), i+1, fmt.Sprintf("not a record; stopped at byte %d ", end))
	}
}

func checkSystemWide(t *testing.T, program string, opts profile.Options) {
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root may record the whole system")
	}
	running := exec.CommandContext(t.Context(), program, "go on")
	in, errIn := running.StdinPipe()
	out, errOut := running.StdoutPipe()
	if err := errors.Join(errIn, errOut, running.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = errors.Join(in.Close(), running.Wait()) }()
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	// A second copy gives the first about as much time as it takes itself.
	path := testenv.Record(t, strings.Fields("-a -F 499 --call-graph dwarf"), program)

	all, want := convertRecording(t, path, opts), map[string]int64{}
	checkSame(t, scriptTotals(t, path), eventTotals(t, all))
	for line := range strings.Lines(testenv.Run(t, "perf", "script", "-F", "comm", "-G", "-i", path)) {
		want[strings.TrimSpace(line)]++
	}
	p, err := all.Profile()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, s := range p.Sample {
		got[strings.TrimSpace(s.Label["comm"][0])] += s.Value[0]
	}
	checkSame(t, want, got)
	opts.Filter.PID = strconv.Itoa(running.Process.Pid)
	checkBusy(t, convertRecording(t, path, opts))
}

// weights returns the weight of each stack of a made-up recording, by "EVENT COMM: LEAF ... ROOT".
func weights(t *testing.T, r *fakeperf.Recording) map[string]int64 {
	t.Helper()
	p, err := convertPiped(t, r.Pipe(), profile.Options{SymFS: t.TempDir(), BuildIDDir: t.TempDir()}).Profile()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for i, stack := range calltree.FromProfile(p) {
		for column := 1; column < len(p.SampleType); column += 2 {
			s := p.Sample[i]
			got[fmt.Sprintf("%s %s: %s", p.SampleType[column].Type, s.Label["comm"][0], strings.Join(stack.Frames, " "))] += s.Value[column]
		}
	}
	maps.DeleteFunc(got, func(_ string, weight int64) bool { return weight == 0 })
	return got
}

func TestMadeUpRecordings(t *testing.T) {
	const (
		kernel, user, kernelCode = fakeperf.InKernel, fakeperf.InUser, -0x7f000000
		noFile, noGraph          = " " + binaryMissing, " [incomplete: no call graph recorded]"
	)
	chain := fakeperf.Counted
	cycles := fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.Callchain}
	inUser := func(event, tid, time int) fakeperf.At {
		return fakeperf.At{Event: event, PID: 1, TID: tid, Time: time, Misc: fakeperf.User}
	}
	inKernel := func(tid, time int) fakeperf.At {
		return fakeperf.At{PID: 1, TID: tid, Time: time, Misc: fakeperf.Kernel}
	}

	t.Run("deferred chains", func(t *testing.T) {
		deferred := cycles
		deferred.Flags = 1 << 38
		r := fakeperf.App(deferred, fakeperf.Event{Name: "dummy", Type: 1, Config: 9, SampleType: fakeperf.Basic, Flags: 1 << 39})
		r.Fork(inUser(0, 1, 0), 1, 2)
		wait := func(tid, time, weight, cookie int) {
			r.Sample(inKernel(tid, time), kernelCode, weight, chain(kernel, kernelCode, fakeperf.Deferred, cookie))
		}
		wait(1, 1, 1, 0xc006) // its chain is lost, and its cookie looks like an address
		wait(1, 2, 2, 7)
		wait(2, 3, 4, 7)
		wait(1, 4, 8, 7)
		r.Kernel(22, inUser(1, 1, 5), 7, chain(0xa010, 0xb010))
		r.Kernel(22, inUser(1, 2, 6), 7, chain(0xb010, 0xc010))
		wait(1, 7, 16, 8) // the recording ends first
		checkSame(t, map[string]int64{
			"cycles app: [kernel] a b" + noFile: 2 + 8, "cycles app: [kernel] b c" + noFile: 4, "cycles app: [kernel]" + noGraph: 1 + 16,
		}, weights(t, r))
	})

	t.Run("the folder of --kcore", func(t *testing.T) {
		const text = uint64(0xffffffff81000000)
		r, dir := fakeperf.App(cycles), t.TempDir()
		r.Mmap(fakeperf.At{PID: -1, Misc: fakeperf.Kernel}, text, 0x200, text, "[kernel.kallsyms]_text")
		r.Sample(fakeperf.At{Misc: fakeperf.Kernel}, text+0x110, 1, chain(kernel, text+0x110))
		symbols := "ffffffff81000000 T _text\nffffffff81000100 T saved_name\nffffffff81000200 T _etext\n"
		if err := os.CopyFS(dir, fstest.MapFS{
			"data": {Data: r.File()}, "kcore_dir/kallsyms": {Data: []byte(symbols)}, "kcore_dir/kcore": {}, "kcore_dir/modules": {},
		}); err != nil {
			t.Fatal(err)
		}
		checkStacks(t, convertAlone(t, dir, profile.Options{}).stacks, "saved_name")
	})

	t.Run("LBR call stacks", func(t *testing.T) {
		lbr := cycles
		lbr.SampleType, lbr.BranchType = lbr.SampleType|fakeperf.BranchStack, 1<<11|1<<17
		r, calls := fakeperf.App(lbr), fakeperf.Pack(2, -1, 0xb010, 0xa000, 0, 0xc010, 0xb000, 0)
		r.Sample(inUser(0, 1, 1), 0xa010, 1, chain(user, 0xa010, 0xa020), calls)
		r.Sample(inKernel(1, 2), kernelCode, 2, chain(kernel, kernelCode, user, 0xa010), calls)
		r.Sample(fakeperf.At{Misc: fakeperf.Kernel}, kernelCode, 4, chain(kernel, kernelCode), calls) // the last task's
		const end = " [incomplete: branch record limit]"
		checkSame(t, map[string]int64{
			"cycles app: a b c" + end: 1, "cycles app: [kernel] a b c" + end: 2, "cycles swapper: [kernel]": 4,
		}, weights(t, r))
	})

	t.Run("guests, the idle task and kernel threads", func(t *testing.T) {
		r := fakeperf.App(cycles)
		r.Sample(fakeperf.At{PID: 1, Misc: fakeperf.GuestUser}, 0xa010, 1, chain())
		r.Sample(fakeperf.At{PID: 1, Misc: fakeperf.GuestKernel}, kernelCode, 2, chain(fakeperf.InGuestKernel, kernelCode, user, 0xa010))
		r.Sample(fakeperf.At{Misc: fakeperf.Kernel}, kernelCode, 4, chain(kernel, kernelCode))
		r.Comm(fakeperf.At{PID: 2}, "kthreadd")
		r.Sample(fakeperf.At{PID: 2, Misc: fakeperf.Kernel}, kernelCode, 8, chain(kernel, kernelCode))
		checkSame(t, map[string]int64{"cycles app: [guest]": 3, "cycles swapper: [kernel]": 4, "cycles kthreadd: [kernel]": 8}, weights(t, r))
	})

	t.Run("off-cpu", func(t *testing.T) {
		r := fakeperf.App(cycles, fakeperf.Event{Name: "offcpu-time", Type: 1, Config: 10, SampleType: fakeperf.Basic | fakeperf.Raw})
		r.Sample(inUser(0, 1, 1000), 0xa010, 1, chain(user, 0xa010))
		for _, time := range []int{2000, -1 << 32} { // a long wait, and a closing total
			wait := fakeperf.Pack(int32(1), int32(1), 600, chain(user, 0xb010, 0xc010), 0, int32(0))
			r.Sample(fakeperf.At{Event: 1, Time: time}, 0, 0, uint32(len(wait)), wait)
		}
		checkSame(t, map[string]int64{"cycles app: a" + noFile: 1, "off-cpu app: b c" + noFile: 1200}, weights(t, r))
	})

	t.Run("hybrid CPU", func(t *testing.T) {
		var events []fakeperf.Event
		for _, name := range []string{"cpu_core/cycles/P", "cpu_atom/cycles/P", "cpu_core/instructions/", "cpu_atom/instructions/"} {
			events = append(events, fakeperf.Event{Name: name, SampleType: fakeperf.Basic})
		}
		r := fakeperf.App(events...)
		for i := range events {
			r.Sample(inUser(i, 1, 1), 0xa010, 1<<i)
		}
		checkSame(t, map[string]int64{"cycles app: a" + noGraph: 3, "instructions app: a" + noGraph: 12}, weights(t, r))
	})

	t.Run("leader sampling with inherited counters", func(t *testing.T) {
		leader := fakeperf.Event{Name: "cycles", SampleType: fakeperf.Basic | fakeperf.Read, ReadFormat: 4 | 8, Flags: 2}
		member := leader
		member.Name = "instructions"
		r := fakeperf.App(leader, member)
		r.Sample(inUser(0, 1, 1), 0xa010, 999, 2, 100, 1, 10, 2)
		r.Sample(inUser(0, 2, 2), 0xb010, 999, 2, 500, 1, 0, 2)
		r.Sample(inUser(0, 1, 3), 0xc010, 999, 2, 130, 1, 10, 2)
		checkSame(t, map[string]int64{
			"cycles app: a" + noGraph: 100, "instructions app: a" + noGraph: 10, "cycles :2: b" + noGraph: 500, "cycles app: c" + noGraph: 30,
		}, weights(t, r))
	})

	t.Run("a damaged sample is counted", func(t *testing.T) {
		fixed := cycles
		fixed.Period = 5
		r := fakeperf.App(fixed)
		r.Sample(inUser(0, 1, 1), 0xa010, 5, 1<<61)
		checkSame(t, map[string]int64{"cycles app: " + damagedSample: 5}, weights(t, r))
	})
}

func TestRecordingThatShrinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files are read, not mapped")
	}
	r := fakeperf.App(fakeperf.Event{SampleType: fakeperf.Basic})
	for i := range 50000 {
		r.Sample(fakeperf.At{PID: 1, Time: i}, 0xa010, 1)
	}
	for _, jobs := range []int{1, 4} {
		path := testenv.Temp(t, "perf.data")
		if err := os.WriteFile(path, r.File(), 0o644); err != nil {
			t.Fatal(err)
		}
		shrink := func(string, int64, int64) {
			if err := os.Truncate(path, 0); err != nil {
				t.Error(err)
			}
		}
		_, err := profile.Convert(t.Context(), profile.Options{Jobs: jobs, Progress: shrink}, path)
		if !errors.Is(err, work.ErrShrank) || !strings.Contains(err.Error(), path) {
			t.Errorf("%d jobs: %v", jobs, err)
		}
	}
}
