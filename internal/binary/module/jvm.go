package module

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/base/mmap"
	"github.com/perfunwind/perfunwind/perfdata"
)

const (
	preserve   = "-XX:+PreserveFramePointer"
	noPreserve = "-XX:-PreserveFramePointer"
)

// KeepsFramePointer reports whether a JIT module's JVM, one of so many in its recording, has -XX:+PreserveFramePointer.
// That is known while it runs, and from perf's command line if that says the same for them all.
func (m *Module) KeepsFramePointer(jvms int) (keeps, known bool) {
	p := m.jit.process
	if p.Ended == 0 {
		if now := m.rec.running(p); now.same {
			options := runningOptions(p.PID, now.innerPID)
			on, off := strings.LastIndex(options, preserve), strings.LastIndex(options, noPreserve)
			return on > off, on != off
		}
	}
	command := strings.Join(m.rec.reader.CommandLine, " ")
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

// ShowsJavaFrames reports whether the walk sees for itself where a compiled method built no frame record.
// That takes a copy of the stack, and the layout of x86-64's interpreter.
func (m *Module) ShowsJavaFrames() bool {
	return m.rec.arch == frame.AMD64 && !slices.ContainsFunc(m.rec.reader.Events, func(e *perfdata.Event) bool {
		return e.UserChains && !e.Has(perfdata.SampleStackUser)
	})
}
