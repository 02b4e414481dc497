package find

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/perfunwind/perfunwind/internal/base/mmap"
)

const (
	preserve   = "-XX:+PreserveFramePointer"
	noPreserve = "-XX:-PreserveFramePointer"
)

// KeepsFramePointer reports whether a JVM, one of so many in its recording, has -XX:+PreserveFramePointer.
// That is known while it runs, and from perf's command line if that says the same for them all.
func (r *Recording) KeepsFramePointer(p *Process, jvms int) (keeps, known bool) {
	if p.Ended == 0 {
		if now := r.running(p); now.same {
			options := runningOptions(p.PID, now.innerPID)
			on, off := strings.LastIndex(options, preserve), strings.LastIndex(options, noPreserve)
			return on > off, on != off
		}
	}
	command := strings.Join(r.reader.CommandLine, " ")
	on, off := strings.Count(command, preserve), strings.Count(command, noPreserve)
	return on > 0, p.Began != 0 && min(on, off) == 0 && on+off >= jvms
}

// runningOptions returns text that has a running JVM's options, the one that counts last.
func runningOptions(pid int32, innerPID string) string {
	// The counters that jps reads list the options from every source, files of them too.
	counters, _ := filepath.Glob(fmt.Sprintf("/proc/%d/root/tmp/hsperfdata_*/%s", pid, innerPID))
	for _, path := range counters {
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 2<<20 {
			continue
		}
		if file, err := mmap.Open(path); err == nil {
			defer file.Close()
			return noPreserve + string(file.Data)
		}
	}
	return readProc(pid, "environ") + readProc(pid, "cmdline")
}
