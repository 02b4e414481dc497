package record

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A CommandError is a command that could not be started.
type CommandError struct {
	Status int // what a shell would exit with
	error
}

const (
	exitCannotRun = 126
	exitNotFound  = 127
)

const installPerf = "install linux-perf (Debian), linux-tools-$(uname -r) (Ubuntu) or perf (Fedora, Arch, Alpine)"

func mentions(said string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

func lacksLockedMemory(said string) bool { return mentions(said, "Permission error mapping pages") }
func lacksBuildIDs(said string) bool     { return mentions(said, "no support to record build id") }

func lacksPermission(said string) bool {
	return mentions(said, "perf_event_paranoid", "No permission", "Operation not permitted", "Permission denied")
}

// explain turns what perf said when it could not start into one message with its remedy.
func explain(said string, o *Options, paranoid int, root bool) error {
	switch {
	case mentions(said, "perf not found for kernel", "is not installed"): // the wrappers of Ubuntu and Debian
		return errors.New("perf is not installed for this kernel; " + installPerf)
	case mentions(said, "unknown option `control", "unknown option `buildid-mmap"):
		return errors.New("record needs perf 5.12 or later; with this one: perf record --call-graph dwarf -o - COMMAND | perfunwind -o cpu.pb.gz")
	case lacksLockedMemory(said):
		return errors.New("no memory can be locked for perf's buffers; end your other recordings, or raise ulimit -l")
	case mentions(said, "No permissions to read", "No permission to read", "can't access trace events"):
		return errors.New("no permission to read tracepoints; run as root, with tracefs mounted on /sys/kernel/tracing")
	case lacksPermission(said):
		return forbidden(o, paranoid, root)
	case len(o.Events) > 0 && mentions(said, "is not supported", "doesn't support sampling", "No supported events"):
		return fmt.Errorf("this machine has no hardware counter that can sample %s, as is usual in a virtual machine; leave out -e to sample by the clock",
			strings.Join(o.Events, ", "))
	case mentions(said, "event syntax error"):
		return fmt.Errorf("perf knows no event %s here; see perf list, or leave out -e to sample by the clock", strings.Join(o.Events, ", "))
	case mentions(said, "Too many events are opened", "Too many open files"):
		return errors.New("perf needs a descriptor for each thread on each CPU; raise ulimit -n, or record with -a")
	}
	return errors.New("perf could not start" + quote(said))
}

// forbidden names the least that would allow a recording.
func forbidden(o *Options, paranoid int, root bool) error {
	what, needed := "programs", 2
	switch {
	case o.All:
		what, needed = "the whole system", 0
	case o.OffCPU:
		what, needed = "context switches", 1
	}
	switch {
	case !root && paranoid > needed:
		return fmt.Errorf("no permission to record %s, since kernel.perf_event_paranoid is %d; use sudo, or: sudo sysctl kernel.perf_event_paranoid=%d",
			what, paranoid, needed)
	case !root && len(o.PIDs) > 0:
		return fmt.Errorf("no permission to record process %s; run as its user, or use sudo", joinPIDs(o.PIDs))
	case !root:
		return errors.New("no permission to record this; use sudo, and in a container add --cap-add PERFMON")
	}
	return errors.New("no permission to record, even as root; a container needs --cap-add PERFMON and a seccomp profile that allows perf_event_open")
}

// chatter is what perf says when all is well, and the usage that follows an error.
var chatter = regexp.MustCompile(`(?m)^(\[ perf record: .*|Events (dis|en)abled|Error:|Failed to open /proc/schedstat)$|(?s)\n\s*Usage: perf .*`)

// quote returns a few lines of what perf said, to end a message with.
func quote(said string) string {
	const most = 6
	var lines []string
	for line := range strings.Lines(chatter.ReplaceAllString(said, "")) {
		if line := strings.TrimSpace(line); line != "" && len(lines) < most {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "; it said:\n  " + strings.Join(lines, "\n  ")
}
