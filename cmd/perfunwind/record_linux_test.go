package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// spinner says "ready" after 50 ms of work below a frame that perf's own copy of 8 KB would not get past.
// With an argument it then works on for ever.
const spinner = `#include <stdio.h>
#include <string.h>
#include <time.h>
__attribute__((noinline)) void leaf(void) { for (volatile int i = 0; i < 100000; i++); }
__attribute__((noinline)) void large(void) { char b[30000]; memset(b, 1, sizeof b); leaf(); asm volatile("" :: "r"(b) : "memory"); }
int main(int argc, char **argv) {
	while (clock() < CLOCKS_PER_SEC / 20) large();
	puts("ready"); fflush(stdout);
	while (argc > 1) large();
	return 0;
}`

// A recorder runs shell scripts in a folder that has ./spin.
type recorder struct {
	*testing.T
	dir    string
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr *bytes.Buffer
}

func newRecorder(t *testing.T) *recorder {
	testenv.NeedToRecord(t)
	r := &recorder{T: t, dir: t.TempDir()}
	testenv.Compile(t, "gcc", spinner, filepath.Join(r.dir, "spin"), "-O1")
	return r
}

// start gives the script a process group, as a terminal's shell would.
func (r *recorder) start(script string) {
	r.cmd = exec.Command("env", "--default-signal=INT", "sh", "-c", script)
	r.cmd.Dir = r.dir
	r.stderr = new(bytes.Buffer)
	r.cmd.Stderr = r.stderr
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.cmd.WaitDelay = 100 * time.Millisecond
	r.stdout = bufio.NewReader(must(r.cmd.StdoutPipe()))
	must(0, r.cmd.Start())
	group := -r.cmd.Process.Pid
	r.Cleanup(func() { _ = syscall.Kill(group, syscall.SIGKILL) })
}

func (r *recorder) awaitLine() string {
	line, err := r.stdout.ReadString('\n')
	if err != nil {
		r.Fatalf("%v, %v: %s", err, r.cmd.Wait(), r.stderr)
	}
	return strings.TrimSpace(line)
}

func (r *recorder) interrupt() { must(0, syscall.Kill(-r.cmd.Process.Pid, syscall.SIGINT)) }

func (r *recorder) ends(want string, messages ...string) {
	r.Helper()
	_ = r.cmd.Wait()
	if got := r.cmd.ProcessState.String(); got != want {
		r.Errorf("got %s, want %s: %s", got, want, r.stderr)
	}
	for _, message := range messages {
		if !regexp.MustCompile(message).Match(r.stderr.Bytes()) {
			r.Errorf("no %q in: %s", message, r.stderr)
		}
	}
}

func (r *recorder) has(name, pattern string) {
	r.Helper()
	if data, err := os.ReadFile(filepath.Join(r.dir, name)); !regexp.MustCompile(pattern).Match(data) {
		r.Errorf("no %q in %s: %v\n%.2000s\n%s", pattern, name, err, data, r.stderr)
	}
}

const wholeStack = `(?m)^(spin;)?_start;.*;main;large;leaf \d+$`

func (r *recorder) holdsOnly(names ...string) {
	r.Helper()
	for _, entry := range must(os.ReadDir(r.dir)) {
		if !slices.Contains(names, entry.Name()) && !strings.HasPrefix(entry.Name(), "spin") {
			r.Errorf("%s was left behind", entry.Name())
		}
	}
}

// perfOf returns the perf that a process has started.
func perfOf(pid int) int {
	return must(strconv.Atoi(strings.TrimSpace(string(must(exec.Command("pgrep", "-x", "perf", "-P", strconv.Itoa(pid)).Output())))))
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func (r *recorder) await(what string, done func() bool) {
	r.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestRecordLeavesTheProgramAsItIs(t *testing.T) {
	const program = `sh -c 'cat; ./spin; echo err >&2; ls /proc/self/fd; grep SigIgn /proc/self/status; echo "$0"; exit 7' -output`
	r := newRecorder(t)
	r.start("echo in | " + program + " >alone 2>&1; echo in | perfunwind record -o a.folded --save a.data " + program + " >recorded")
	r.ends("exit status 7", `^perfunwind: recording cpu-clock at \d+ Hz, with \d+ KB stack copies.*\nerr\n`, `complete stack.*\(in a.folded\)`, `%.* leaf\n`)
	alone := strings.Replace(string(must(os.ReadFile(r.dir+"/alone"))), "err\n", "", 1)
	r.has("recorded", "^"+regexp.QuoteMeta(alone)+"$")
	r.has("a.folded", wholeStack)
	r.start("perfunwind -o again.folded a.data")
	r.ends("exit status 0")
	r.has("again.folded", wholeStack)
	r.holdsOnly("alone", "recorded", "a.folded", "a.data", "again.folded")
}

func TestRecordAsPlainUser(t *testing.T) {
	r := newRecorder(t)
	if paranoid := must(os.ReadFile("/proc/sys/kernel/perf_event_paranoid")); string(paranoid) != "2\n" || os.Geteuid() != 0 {
		t.Skip("needs root, and the kernel's default of perf_event_paranoid")
	}
	// A user of its own, since all of one user's recordings share a limit.
	user := fmt.Sprintf("setpriv --reuid %d --regid 65534 --clear-groups prlimit --memlock=65536 ./perfunwind record", 50000+os.Getpid()%10000)
	r.start(`cp "$(command -v perfunwind)" . && chmod 777 . .. && ` + user + " -F 999 --call-graph dwarf,40000 --format folded ./spin && " + user + " -a")
	r.ends("exit status 1", "time in the kernel is left out", "no permission to record the whole system.*paranoid=0\n$")
	r.has("cpu.folded", wholeStack)
}

func TestInterruptEndsARecording(t *testing.T) {
	for script, want := range map[string]string{
		"exec perfunwind record -o a.folded ./spin on": "signal: interrupt",
		// perf gives its program's stdout to stderr.
		"trap : INT; exec 3>&1; perf record -e cpu-clock --no-bpf-event --call-graph dwarf,40000 -F 999 -o - ./spin on 2>&3 | perfunwind -o a.folded": "exit status 0",
	} {
		r := newRecorder(t)
		r.start(script)
		for r.awaitLine() != "ready" {
		}
		r.interrupt()
		r.ends(want, "complete stack")
		r.has("a.folded", wholeStack)
	}
}

func TestSecondInterruptAborts(t *testing.T) {
	r := newRecorder(t)
	r.start("exec perfunwind record sh -c \"trap '' INT; exec ./spin on\"")
	r.awaitLine()
	perf := perfOf(r.cmd.Process.Pid)
	must(0, syscall.Kill(perf, syscall.SIGSTOP)) // so that the first cannot finish
	r.await("the abort", func() bool {
		r.interrupt()
		return !isRunning(r.cmd.Process.Pid)
	})
	_, _ = io.Copy(io.Discard, r.stdout) // ends when the program has
	r.ends("signal: interrupt")
	r.await("perf's end", func() bool { return !isRunning(perf) })
	r.holdsOnly()
}

func TestAttachedProcessLivesOnAndPerfDoesNot(t *testing.T) {
	r := newRecorder(t)
	r.start("exec ./spin on")
	r.awaitLine()
	target := r.cmd.Process.Pid
	r.start(fmt.Sprint("perfunwind record -o a.folded --duration 200ms -p ", target))
	r.ends("exit status 0")
	r.has("a.folded", wholeStack)

	// perf writes nothing of a stopped process, so no broken pipe can end it.
	must(0, syscall.Kill(target, syscall.SIGSTOP))
	r.start(fmt.Sprint("exec perfunwind record -p ", target, " 2>&1"))
	r.awaitLine()
	perf := perfOf(r.cmd.Process.Pid)
	must(0, r.cmd.Process.Kill())
	r.ends("signal: killed")
	r.await("perf's end", func() bool { return !isRunning(perf) })
	if !isRunning(target) {
		t.Error("the process has ended")
	}
	r.holdsOnly("a.folded")
}

func TestRecordKeepsWhatItHadWhenPerfDies(t *testing.T) {
	r := newRecorder(t)
	r.start(`perfunwind record -o a.folded --save a.data sh -c './spin; until [ $(stat -c %s a.data) -gt 1000000 ]; do ./spin; done
		pkill -9 -x perf -P $PPID; ./spin; echo on >&2'`)
	r.ends("exit status 1", `perf ended early \(signal: killed\)`, "(?m)^on$")
	r.has("a.folded", wholeStack)
}

func TestRecordRefusals(t *testing.T) {
	r := newRecorder(t)
	for _, c := range []struct {
		script  string
		status  int
		message string
	}{
		{"perfunwind record", 2, "needs a command"},
		{"perfunwind record --symbolize x touch ran", 2, "--symbolize"},
		{"perfunwind record -o spin touch ran", 2, "would overwrite a binary"},
		{"perfunwind record --save spin touch ran", 2, "would overwrite a binary"},
		{"perfunwind record --save a -o a touch ran", 2, "the same file"},
		{"perfunwind record spin", 127, `did you mean \./spin`},
		{"perfunwind record /etc/passwd", 126, "chmod"},
		{"perfunwind record -p 4194305", 1, "no process 4194305"},
		{"perfunwind record --save a -e nonesuch touch ran", 1, "no event nonesuch"},
		{"p=$(command -v perfunwind); PATH=/none $p record ./spin", 1, "install linux-perf"},
	} {
		r.start(c.script)
		r.ends(fmt.Sprint("exit status ", c.status), "^perfunwind: .*"+c.message+".*\n$")
		r.holdsOnly()
	}
}

// jitter runs generated code, and names it in a map: first, or with an argument only as it exits.
const jitter = `#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
void name(void *code) {
	char path[64]; sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *f = fopen(path, "w"); fprintf(f, "%lx 100 jitted\n", (long)code); fclose(f);
}
__attribute__((noinline)) void loop(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(int argc, char **argv) {
	void *code = memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), loop, 256);
	__builtin___clear_cache(code, code + 256);
	if (argc == 1) name(code);
	while (clock() < CLOCKS_PER_SEC / 2) ((void (*)(void))code)();
	if (argc > 1) name(code);
}`

func TestRecordHoldsTheFilesOfAContainer(t *testing.T) {
	r := newRecorder(t)
	testenv.Need(t, "unshare")
	if out, err := exec.Command("unshare", "-mpf", "true").CombinedOutput(); err != nil {
		testenv.Unavailable(t, "no namespaces: %s", out)
	}
	testenv.Compile(t, "gcc", jitter, filepath.Join(r.dir, "jit"), "-O1", "-static", "-fno-omit-frame-pointer")
	for _, run := range []string{"exec chroot root /jit late", "chroot root /jit; rm -r root/*"} {
		r.start("perfunwind record -o a.folded unshare -mpf sh -c 'mkdir -p root; mount -t tmpfs none root; mkdir root/tmp; cp jit root; " + run + "'")
		r.ends("exit status 0")
		r.has("a.folded", `;jitted \d+\n`)
	}
}
