package profile_test

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

// crowdSource runs two processes of two named threads, each for 0.1 s of CPU time, much of it in the kernel.
const crowdSource = `
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void *burn(void *name) {
	pthread_setname_np(pthread_self(), name);
	for (struct timespec t = {0}; t.tv_sec == 0 && t.tv_nsec < 100000000;)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
	return NULL;
}

int main(void) {
	int parent = fork();
	pthread_t thread;
	pthread_create(&thread, NULL, burn, parent ? "crowd one" : "crowd-two");
	burn(parent ? "crowd-parent" : "crowd-child");
	pthread_join(thread, NULL);
	wait(NULL);
}
`

func recordCrowd(t *testing.T, flags ...string) string {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "only root can record the kernel and the whole system")
	}
	program := testenv.Compile(t, "gcc", crowdSource, testenv.Temp(t, "crowd"), "-O1", "-g", "-pthread")
	return testenv.Record(t, append(flags, "--no-bpf-event", "-F", "999"), program)
}

// timeOfLine reads the time with which a line of perf script starts.
func timeOfLine(t *testing.T, line string) time.Duration {
	t.Helper()
	seconds, _, _ := strings.Cut(strings.TrimSpace(line), ":")
	at, err := time.ParseDuration(seconds + "s")
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func asSeconds(d time.Duration) string { return fmt.Sprintf("%d.%09d", d/time.Second, d%time.Second) }

func TestFiltersCountAsPerfDoes(t *testing.T) {
	recording := recordCrowd(t, "-a", "-e", "task-clock")
	script := func(args ...string) []string {
		out := testenv.Run(t, "perf", append([]string{"script", "-i", recording}, args...)...)
		return strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	}
	ids := func(comm string) (pid, tid string) {
		pid, tid, _ = strings.Cut(strings.TrimSpace(script("--comms", comm, "-F", "pid,tid")[0]), "/")
		return pid, tid
	}
	parent, one := ids("crowd one")
	child, two := ids("crowd-two")
	number, _ := strconv.Atoi(strings.Trim(script("--tid", one, "-F", "cpu")[0], "[] "))
	cpu := strconv.Itoa(number)
	cpus := slices.Sorted(slices.Values([]string{"0", cpu, strconv.Itoa(runtime.NumCPU() - 1)}))
	times := script("--ns", "-F", "time")
	at := func(tenths int) string { return asSeconds(timeOfLine(t, times[len(times)*tenths/10])) }

	for _, f := range []profile.Filter{
		{PID: parent}, {PID: parent + "," + child}, {TID: one}, {TID: one + "," + child + "," + two},
		{Comm: "crowd one"}, {Comm: "crowd-two,crowd-parent"},
		{CPU: cpu}, {CPU: "0-" + cpu}, {CPU: strings.Join(slices.Compact(cpus), ",")},
		{Time: at(2) + "," + at(5)}, {Time: "," + at(3)}, {Time: at(7) + ","}, {Time: at(1) + "," + at(2) + " " + at(6) + "," + at(8)},
		{Time: "0%-10%"}, {Time: "10%/2"}, {Time: "10%/10"}, {Time: "25%"}, {Time: "10%/1,10%/3"}, {Time: "0%-10%,35%-100%"},
		{DSO: "[kernel.kallsyms]"}, {DSO: "libc.so.6,[vdso]"}, {DSO: "[vdso],crowd", Comm: "crowd one"},
		{PID: parent, Comm: "crowd one", CPU: cpu, Time: "0%-100%"},
	} {
		args := []string{"-F", "event"}
		for flag, value := range map[string]string{
			"--pid": f.PID, "--tid": f.TID, "--comms": f.Comm, "--cpu": f.CPU, "--time": f.Time, "--dsos": f.DSO,
		} {
			if value != "" {
				args = append(args, flag, value)
			}
		}
		if got, want := convertRecording(t, recording, countOnly(f)).Stats.Samples, len(script(args...)); got != int64(want) {
			t.Errorf("%+v: %d samples, and perf has %d", f, got, want)
		}
	}

	// perf has no such spellings.
	count := func(field string, keep func(string) bool) int64 {
		return int64(len(slices.DeleteFunc(script("-F", field), func(line string) bool { return !keep(strings.TrimSpace(line)) })))
	}
	last, _ := strconv.Atoi(child)
	after := func(ms int) string { return asSeconds(timeOfLine(t, times[0]) + time.Duration(ms)*time.Millisecond) }
	for f, want := range map[profile.Filter]int64{
		{Event: "task-clock"}:           count("event", func(e string) bool { return strings.HasPrefix(e, "task-clock") }),
		{Event: "task-clock,cpu-clock"}: int64(len(times)),
		{Time: "+0.02,+0.05"}:           int64(len(script("-F", "event", "--time", after(20)+","+after(50)))),
		{PID: "1-" + child}:             count("pid", func(s string) bool { pid, _ := strconv.Atoi(s); return pid >= 1 && pid <= last }),
	} {
		if got := convertRecording(t, recording, countOnly(f)).Stats.Samples; got != want {
			t.Errorf("%+v: %d samples, and perf has %d", f, got, want)
		}
	}

	for f, want := range map[profile.Filter]string{
		{Event: "cycles"}: "--event cycles: the recording has cpu-clock, task-clock",
		{CPU: "99999"}:    "--cpu 99999: the recording has ",
		{Time: "0,0.001"}: "--time 0,0.001: the recording has " + strings.TrimSpace(times[0])[:len(strings.TrimSpace(times[0]))-4] + " to ",
	} {
		if _, err := profile.Convert(t.Context(), countOnly(f), recording); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", f, err, want)
		}
	}
}

// With --no-buildid, perf does not note in the header when the samples start and end.
func TestSharesOfARecordingThatHasNoSpan(t *testing.T) {
	recording := recordCrowd(t, "--no-buildid")
	times := strings.Fields(testenv.Run(t, "perf", "script", "-i", recording, "--ns", "-F", "time"))
	middle := (timeOfLine(t, times[0]) + timeOfLine(t, times[len(times)-1]) + 1) / 2
	want := slices.IndexFunc(times, func(at string) bool { return timeOfLine(t, at) >= middle })
	if got := convertRecording(t, recording, countOnly(profile.Filter{Time: "50%/1"})).Stats.Samples; got != int64(want) {
		t.Errorf("%d samples in the first half, want %d", got, want)
	}
}

func countOnly(f profile.Filter) profile.Options {
	return profile.Options{Filter: f, Symbolize: profile.SymbolizeNone}
}

func TestBadFilterIsAnOptionError(t *testing.T) {
	if _, err := profile.Convert(t.Context(), countOnly(profile.Filter{PID: "init"}), demoRecording); !errors.As(err, new(*profile.OptionError)) {
		t.Errorf("got %v, want an OptionError", err)
	}
}

func TestNoKernelLeavesItsCostOnTheUserFrame(t *testing.T) {
	recording := recordCrowd(t, "--call-graph", "dwarf,2048")
	hasKernel := func(p *pprof.Profile) bool {
		return slices.ContainsFunc(p.Mapping, func(m *pprof.Mapping) bool { return strings.HasPrefix(m.File, "[kernel") })
	}
	with, without := parsedProfile(t, profile.Options{}, recording), parsedProfile(t, profile.Options{NoKernel: true}, recording)
	if !hasKernel(with) || hasKernel(without) {
		t.Errorf("kernel frames: %v by default, and %v with NoKernel", hasKernel(with), hasKernel(without))
	}
	if got, want := timeIn(t, without, "cpu", "burn"), timeIn(t, with, "cpu", "burn"); got != want || want == 0 {
		t.Errorf("burn costs %v, and with the kernel %v", got, want)
	}
	if got, want := convertRecording(t, recording, profile.Options{NoKernel: true}).Stats.Samples, testenv.Samples(t, recording); got != want {
		t.Errorf("%d samples, want %d", got, want)
	}
}
