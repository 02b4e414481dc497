package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// peek waits for the first bytes of a pipe or a socket, or for its end.
// It leaves them where they are, since they may be meant for the next command.
func peek(file *os.File) peeked {
	fd := int(file.Fd())
	start := make([]byte, startSize)
	for {
		n := 0
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
		if err == nil {
			n, _, err = unix.Recvfrom(fd, start, unix.MSG_PEEK)
		}
		if errors.Is(err, unix.ENOTSOCK) {
			n, err = peekPipe(fd, start)
		}
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			return peeked{start[:max(n, 0)], file, err}
		}
	}
}

func peekPipe(fd int, start []byte) (int, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	defer w.Close()
	n, err := unix.Tee(fd, int(w.Fd()), len(start), 0)
	if err != nil || n == 0 {
		return 0, err
	}
	return r.Read(start)
}
