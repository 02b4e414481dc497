package profile_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// napSource spins and sleeps by turns, and writes how long it did each to the file that is its argument.
// Before that, a child exits with memory to free, and is not reaped.
const napSource = `
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static long now(clockid_t clock) {
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000L + t.tv_nsec;
}

__attribute__((noinline)) long spin(void) {
	long start = now(CLOCK_THREAD_CPUTIME_ID), spent;
	while ((spent = now(CLOCK_THREAD_CPUTIME_ID) - start) < 50000000)
		for (volatile int i = 0; i < 100000; i++) {}
	return spent;
}

__attribute__((noinline)) long nap(void) {
	long start = now(CLOCK_MONOTONIC);
	nanosleep(&(struct timespec){0, 50000000}, NULL);
	return now(CLOCK_MONOTONIC) - start;
}

int main(int argc, char **argv) {
	if (fork() == 0) {
		mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		_exit(0);
	}
	long spun = 0, slept = 0;
	for (int i = 0; i < 8; i++) {
		spun += spin();
		slept += nap();
	}
	fprintf(fopen(argv[1], "w"), "%ld %ld %d", spun, slept, getpid());
}
`

type napRun struct {
	recording   string
	spun, slept time.Duration
	pid         string
}

func recordNaps(t *testing.T, flags string) (run napRun) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root can see the scheduler")
	}
	program := testenv.Compile(t, "gcc", napSource, testenv.Temp(t, "naps"), "-O2", "-g")
	// No -F, which would also thin out the samples of a tracepoint.
	run.recording = testenv.Record(t, strings.Fields("--no-buildid --no-bpf-event --switch-events --call-graph dwarf,2048 "+flags), program, program+".times")
	times, _ := os.ReadFile(program + ".times")
	if _, err := fmt.Sscan(string(times), &run.spun, &run.slept, &run.pid); err != nil {
		t.Fatal(err)
	}
	return run
}

// timeIn adds up a column over the samples that have a function on their stack.
func timeIn(t *testing.T, p *pprof.Profile, column, function string) (sum time.Duration) {
	t.Helper()
	index, err := p.SampleIndexByName(column)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range p.Sample {
		if slices.ContainsFunc(s.Location, func(l *pprof.Location) bool {
			return slices.ContainsFunc(l.Line, func(line pprof.Line) bool { return line.Function.Name == function })
		}) {
			sum += time.Duration(s.Value[index])
		}
	}
	return sum
}

func wantWithinATenth(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if t.Logf("%s: %v, and by the program's clock %v", what, got, want); (got - want).Abs() > want/10 {
		t.Errorf("%s is more than 10%% off", what)
	}
}

func TestOffCPU(t *testing.T) {
	for name, flags := range map[string]string{
		"context-switches":             "-e context-switches/period=1/",
		"context-switches system-wide": "-e context-switches/period=1/ -a",
		"sched_switch":                 "-e sched:sched_switch",
		"sched_switch system-wide":     "-e sched:sched_switch -a",
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := os.Stat("/sys/kernel/tracing/events/sched"); err != nil && strings.Contains(flags, "sched:") {
				testenv.Unavailable(t, "tracefs is not mounted")
			}
			run := recordNaps(t, flags)
			p := parsedProfile(t, profile.Options{Filter: profile.Filter{PID: run.pid}}, run.recording)
			wantWithinATenth(t, "spinning", timeIn(t, p, "cpu-clock", "spin"), run.spun)
			wantWithinATenth(t, "sleeping", timeIn(t, p, "off-cpu", "nap"), run.slept)
			if got := timeIn(t, p, "off-cpu", "spin"); got > run.spun/10 {
				t.Errorf("%v of waiting for a CPU counts as blocked", got)
			}

			p = parsedProfile(t, profile.Options{Filter: profile.Filter{Comm: "naps", Event: "off-cpu"}}, run.recording)
			if got := columnsOf(p); got != "off-cpu/nanoseconds" {
				t.Errorf("--event off-cpu gives the columns %s", got)
			}
			wantWithinATenth(t, "sleeping, by itself", timeIn(t, p, "off-cpu", "nap"), run.slept)
			if got := timeIn(t, p, "off-cpu", "[incomplete: no call graph recorded]") + timeIn(t, p, "off-cpu", "do_task_dead"); got > 0 {
				t.Errorf("a process that has exited is blocked for %v", got)
			}
		})
	}
}

func TestOffCPUEndsWithTheTimeFilter(t *testing.T) {
	run := recordNaps(t, "-e context-switches/period=1/")
	// The second nap's switch sample is the start of a wait of 50 ms.
	script := testenv.Run(t, "perf", "script", "-i", run.recording, "--pid", run.pid, "--show-switch-events", "-G", "--ns", "-F", "time,event")
	lines := slices.DeleteFunc(strings.Split(script, "\n"), func(line string) bool { return strings.Contains(line, "cpu-clock") })
	var from, to time.Duration
	for i := 2; i < len(lines)-1 && to-from < 50*time.Millisecond; i++ {
		if from, to = 0, 0; strings.HasSuffix(strings.TrimSpace(lines[i-1]), "SWITCH OUT") {
			from, to = timeOfLine(t, lines[i-2]), timeOfLine(t, lines[i])
		}
	}
	if to == 0 {
		t.Fatalf("no wait in:\n%s", script)
	}
	span := fmt.Sprintf("%[1]s,%[2]s %[1]s,%[2]s 999999999,", asSeconds(from), asSeconds(from+20*time.Millisecond))
	p := parsedProfile(t, profile.Options{Filter: profile.Filter{PID: run.pid, Time: span}}, run.recording)
	if got := timeIn(t, p, "off-cpu", "main"); got == 0 || got > 20*time.Millisecond {
		t.Errorf("%v blocked in a span of 20 ms", got)
	}
}

func TestOffCPUSaysWhenSwitchesWereNotSampled(t *testing.T) {
	run := recordNaps(t, "-e context-switches/period=1000000/")
	problems := convertRecording(t, run.recording, profile.Options{}).Stats.Problems
	if !slices.ContainsFunc(problems, func(p profile.Problem) bool { return p.What == "100% of the time off the CPU has no stack" }) {
		t.Errorf("problems: %v", problems)
	}
}

// bpfWaits returns a made-up recording of "perf record --off-cpu", which distributions build their perf without.
// In the demo program, one long wait has its real time, and the closing total of short ones a false time.
func bpfWaits(raw bool) profile.Options {
	const cpuClock, offCPU, pid = 0, 1, 7
	waits := fakeperf.Event{Name: "offcpu-time", Type: 1, Config: 10, SampleType: fakeperf.Basic | fakeperf.Callchain}
	if raw {
		waits.SampleType = fakeperf.Basic | fakeperf.Raw
	}
	r := fakeperf.New(fakeperf.Event{Name: "cpu-clock", Type: 1, SampleType: fakeperf.Basic}, waits)
	at := fakeperf.At{Event: cpuClock, PID: pid, Time: 1000, Misc: fakeperf.User}
	r.Comm(at, "demo")
	r.Mmap(at, 0x400000, 0x1000, 0, "/mnt/fixtures/x86_64/demo")
	r.Sample(at, 0x4001c1, 250)
	for _, wait := range []struct{ time, nanoseconds int }{{600e6 + 1000, 600e6}, {-1 << 30, 30e6}} {
		chain := fakeperf.Counted(fakeperf.InUser, 0x4001c1, 0x400239, 0x400164)
		if at = (fakeperf.At{Event: offCPU, Time: wait.time, Misc: fakeperf.User}); raw {
			data := fakeperf.Pack(int32(pid), int32(pid), wait.nanoseconds, chain, 0, int32(0))
			r.Sample(at, 0, 0, int32(len(data)), data)
		} else {
			at.PID = pid
			r.Sample(at, 0x4001c1, wait.nanoseconds, chain)
		}
	}
	return profile.Options{SymFS: demoRoot, Stdin: bytes.NewReader(r.File()), Filter: profile.Filter{Comm: "demo"}}
}

func TestOffCPUFromBPF(t *testing.T) {
	for _, raw := range []bool{false, true} {
		p := parsedProfile(t, bpfWaits(raw), "-")
		if got := timeIn(t, p, "off-cpu", "serve"); got != 630*time.Millisecond || p.DurationNanos != 600e6 {
			t.Errorf("raw %v: blocked for %v of %d ns", raw, got, p.DurationNanos)
		}
		opts := bpfWaits(raw)
		opts.Filter.Event = "off-cpu"
		var folded strings.Builder
		if err := convertRecording(t, "-", opts).WriteFolded(&folded); err != nil || !strings.HasSuffix(folded.String(), ";hash 630000\n") {
			t.Errorf("raw %v: folded stacks are not in microseconds: %s, %v", raw, &folded, err)
		}
	}
}
