package perfdata

import (
	"os"

	"golang.org/x/sys/unix"
)

// growPipe lets the writer run further ahead, which saves context switches and lost samples.
func growPipe(file *os.File) {
	const size = 1 << 20 // the most that Linux allows by default
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size) }) // advice only
	}
}
