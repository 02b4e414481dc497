package record

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// sysctl reads kernel.perf_event_NAME, or returns 0.
func sysctl(name string) int {
	data, _ := os.ReadFile("/proc/sys/kernel/perf_event_" + name)
	value, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return value
}

func thisMachine() machine {
	// perf has a buffer on every CPU that is online, also those that we may not run on.
	online, _ := filepath.Glob("/sys/devices/system/cpu/cpu[0-9]*/topology")
	m := machine{cpus: max(len(online), runtime.NumCPU()), lockable: math.MaxInt64, maxRate: sysctl("max_sample_rate")}
	var limit unix.Rlimit
	if os.Geteuid() == 0 || sysctl("paranoid") < 0 || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return m
	}
	// The kernel allows so much for each CPU, and then the process's own limit. A buffer has one page of header.
	each := sysctl("mlock_kb")<<10 - os.Getpagesize()
	m.lockable = int64(each)*int64(m.cpus) + int64(min(limit.Cur, allBuffers))
	return m
}
