// Package record runs the installed perf on a program, and gives its recording as a stream.
//
// The program is our child and not perf's, so it keeps its descriptors, terminal and exit status, and outlives
// a perf that fails. It is held before its first instruction until perf has attached.
package record

import (
	"strconv"
	"strings"
	"time"
)

// Options says what to record. What is left zero is chosen for the machine.
type Options struct {
	// Command is the program and its arguments. With PIDs or All, it only says for how long to record.
	Command  []string
	PIDs     []int
	All      bool
	Duration time.Duration

	Events    []string
	Rate      int    // samples a second
	CallGraph string // as perf's --call-graph
	OffCPU    bool
	Cgroups   bool // note each sample's cgroup
	PerfArgs  []string
}

// attaches reports whether the target is something other than the command.
func (o *Options) attaches() bool { return o.All || len(o.PIDs) > 0 }

// events returns what to sample. The default is the clock and not cycles: every machine has it, and
// a counter starts each new process with a burst of samples, which overflows buffers at this size.
func (o *Options) events() []string {
	switch {
	case len(o.Events) > 0:
		return o.Events
	case o.All:
		return []string{"cpu-clock:I"} // not while idle
	}
	return []string{"cpu-clock"}
}

// hasRate reports whether an event is sampled so many times a second. A tracepoint is
// taken each time, unless the user says otherwise, and a -c for perf must not meet an -F.
func (o *Options) hasRate() bool {
	for _, arg := range o.PerfArgs {
		if strings.HasPrefix(arg, "-c") || strings.HasPrefix(arg, "--count") {
			return false
		}
	}
	return o.Rate > 0 || !anyTracepoint(o.Events)
}

// anyTracepoint looks for SYSTEM:NAME, as against EVENT:MODIFIERS.
func anyTracepoint(events []string) bool {
	for event := range strings.SplitSeq(strings.Join(events, ","), ",") {
		_, name, _ := strings.Cut(event, ":")
		if strings.Trim(name, "ukhpPGHSDIWebRX}:") != "" {
			return true
		}
	}
	return false
}

// perfArgs returns the arguments of "perf record" for a plan.
func (o *Options) perfArgs(p plan, pids []int) []string {
	// The thread that follows BPF programs takes up to a second to stop. A jitdump's times are monotonic.
	args := []string{"-o", "-", "--no-bpf-event", "-k", "monotonic", "--sample-cpu"}
	if p.noKernelChains {
		args = append(args, "--user-callchains")
	}
	if !p.noBuildIDs {
		args = append(args, "--buildid-mmap")
	}
	args = append(args, "--call-graph", p.callGraph(), "-m", strconv.Itoa(p.buffer>>10)+"K")
	if p.rate > 0 {
		args = append(args, "-F", strconv.Itoa(p.rate))
	}
	for _, event := range o.events() {
		args = append(args, "-e", event)
	}
	if o.OffCPU {
		args = append(args, "-e", p.switchEvent(), "--switch-events")
	}
	if o.Cgroups {
		args = append(args, "--all-cgroups")
	}
	if o.All {
		args = append(args, "-a")
	} else {
		args = append(args, "-p", joinPIDs(pids))
	}
	return append(args, o.PerfArgs...)
}

func joinPIDs(pids []int) string {
	var words []string
	for _, pid := range pids {
		words = append(words, strconv.Itoa(pid))
	}
	return strings.Join(words, ",")
}
