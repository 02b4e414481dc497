package pipeline

import (
	"time"

	"golang.org/x/sys/unix"
)

// localBoot returns a wall-clock time no earlier than that at which perf's clock was zero on this machine, or the
// zero time if it runs another kernel. perf's clock runs at the rate of the raw clock, and starts a moment before it.
func localBoot(kernel string) time.Time {
	var (
		system unix.Utsname
		raw    unix.Timespec
	)
	if unix.Uname(&system) != nil || unix.ByteSliceToString(system.Release[:]) != kernel ||
		unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &raw) != nil {
		return time.Time{}
	}
	return time.Now().Round(0).Add(-time.Duration(raw.Nano()))
}

// fileTimes returns when a file was created and when its inode last changed, or zero times.
func fileTimes(path string) (born, changed time.Time) {
	if path == Stdin {
		path = "/dev/stdin"
	}
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME|unix.STATX_CTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}, time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec))
}
