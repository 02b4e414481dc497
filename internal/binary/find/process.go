package find

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/perfunwind/perfunwind/internal/binary/jit"
)

// A Process is what a recording shows of one program's run under a process id.
// It decides whether a file of JIT names can be that run's.
type Process struct {
	PID int32
	// Began and Ended are times of records, or 0 where they lie outside the recording.
	// Ended is set last, and may be read only once the recording has been.
	Began, Ended uint64
	// Anchor is the address of its first file, by which it is known while it runs.
	Anchor uint64
	// ByPerf says that perf started it, through no program that changes user.
	ByPerf bool
	// Recorder is the user who owns the recording, or NoUser.
	Recorder int
	// Java says that a JVM is loaded. Like Ended, it can be set late.
	Java bool
	// Runtime, if set, recognises any other runtime. It may be called only once the recording has been read.
	Runtime func() jit.Runtime

	held jitHold
}

// NoUser stands for a user id that is not known.
const NoUser = -1

// A running is the process that has a recorded id now.
type running struct {
	same     bool      // it is the recorded one
	started  time.Time // zero if there is none
	users    []int     // real, effective, saved and for files
	innerPID string    // its id in its own namespace
}

func readProc(pid int32, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}

func (r *Recording) running(p *Process) running {
	if !r.isLocal() {
		return running{}
	}
	now := running{started: startTime(p.PID)}
	const resolution = 20 * time.Millisecond
	if now.started.IsZero() || !r.isStream() && now.started.After(r.written.Add(resolution)) {
		return now
	}
	// A recording that was made in another pid namespace has other processes' ids.
	if !strings.Contains("\n"+readProc(p.PID, "maps"), fmt.Sprintf("\n%08x-", p.Anchor)) {
		return running{}
	}
	now.same = true
	for line := range strings.Lines(readProc(p.PID, "status")) {
		key, values, _ := strings.Cut(line, ":")
		for id := range strings.FieldsSeq(values) {
			switch key {
			case "NSpid":
				now.innerPID = id
			case "Uid":
				user, _ := strconv.Atoi(id)
				now.users = append(now.users, user)
			}
		}
	}
	return now
}

// startTime returns when a process started, or zero if there is none.
func startTime(pid int32) time.Time {
	const startField, tick = 19, 10 * time.Millisecond // counted from after the name, which can hold anything
	stat := readProc(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startField {
		return time.Time{}
	}
	ticks, _ := strconv.ParseInt(fields[startField], 10, 64)
	return sinceBoot(time.Duration(ticks) * tick)
}

// sinceBoot returns the time at which this machine had been up so long, or zero.
func sinceBoot(d time.Duration) time.Time {
	uptime, _ := os.ReadFile("/proc/uptime")
	seconds, _, _ := strings.Cut(string(uptime), " ")
	up, err := time.ParseDuration(seconds + "s")
	if err != nil {
		return time.Time{}
	}
	return time.Now().Add(d - up)
}
