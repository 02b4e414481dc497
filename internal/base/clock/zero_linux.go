package clock

import (
	"encoding/binary"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// zeroOf returns when one of this machine's clocks was zero, and whether that was measured.
func zeroOf(monotonic bool) (zero time.Time, exact bool) {
	if !monotonic {
		if zero, ok := schedulerZero(); ok {
			return zero, true
		}
	}
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &up) // Linux always has this clock
	return time.Now().Round(0).Add(-time.Duration(up.Nano())), monotonic
}

// schedulerZero measures perf's default clock, which drifts from every clock that a
// program can read. The kernel shows it only in records, so this has it write one.
var schedulerZero = sync.OnceValues(func() (time.Time, bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Sample_type: unix.PERF_SAMPLE_TIME,
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | unix.PerfBitMmapData | unix.PerfBitSampleIDAll,
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return time.Time{}, false
	}
	defer func() { _ = unix.Close(fd) }()

	for range 20 {
		if zero, ok := measure(fd); ok {
			return zero, true
		}
	}
	return time.Time{}, false
})

// measure maps an event's buffer, which is then the first mapping that the event records.
// It fails if the thread lost its CPU meanwhile.
func measure(fd int) (zero time.Time, ok bool) {
	page, before := os.Getpagesize(), time.Now()
	ring, err := unix.Mmap(fd, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	after := time.Now()
	if err != nil {
		return time.Time{}, false
	}
	defer func() { _ = unix.Munmap(ring) }()
	record := ring[page:]
	size := binary.NativeEndian.Uint16(record[6:])
	if size < 16 || after.Sub(before) > time.Millisecond {
		return time.Time{}, false
	}
	now := binary.NativeEndian.Uint64(record[size-8:])
	return after.Round(0).Add(-time.Duration(now)), true
}
