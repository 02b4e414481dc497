package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A perf is a running "perf record".
type perf struct {
	cmd    *exec.Cmd
	output *os.File // the recording
	log    *os.File // its stderr
	exited chan struct{}

	control    *os.File
	unanswered atomic.Int32

	files []*os.File // all that we hold
}

func startPerf(path string, args []string) (_ *perf, err error) {
	p := &perf{exited: make(chan struct{})}
	var theirs []*os.File
	defer func() {
		closeAll(theirs)
		if err != nil {
			closeAll(p.files)
		}
	}()
	// For the recording, for commands and their answers, and one that is only ever closed.
	for range 3 {
		ours, other, err := socketPair()
		if err != nil {
			return nil, err
		}
		p.files = append(p.files, ours)
		theirs = append(theirs, other)
	}
	p.output, p.control = p.files[0], p.files[1]
	output, control, lifeline := theirs[0], theirs[1], theirs[2]
	widen(output)
	log, err := unix.MemfdCreate("perf's messages", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p.log = os.NewFile(uintptr(log), "perf's messages")
	p.files = append(p.files, p.log)

	p.cmd = exec.Command(path, slices.Concat([]string{"record", "--control", "fd:3,3"}, args)...)
	p.cmd.ExtraFiles = []*os.File{control}
	p.cmd.Stdout = output
	p.cmd.Stdin = lifeline
	p.cmd.Stderr = p.log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's signals
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	if err := killOnHangup(lifeline, p.cmd.Process.Pid); err != nil {
		p.signal(syscall.SIGKILL)
		return nil, fmt.Errorf("tying perf's life to ours: %w", err)
	}
	return p, nil
}

// socketPair returns a socket that takes deadlines, and its other end for perf.
func socketPair() (ours, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	_ = unix.SetNonblock(pair[0], true) // cannot fail on a new socket
	return os.NewFile(uintptr(pair[0]), "perf"), os.NewFile(uintptr(pair[1]), "perf"), nil
}

// widen lets perf write on while we wait for a CPU. A pipe would hold only 16 samples.
func widen(socket *os.File) {
	const size = 8 << 20 // which the kernel doubles
	// The first goes as far as net.core.wmem_max, and the second is for root.
	_ = unix.SetsockoptInt(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_SNDBUF, size)
	_ = unix.SetsockoptInt(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, size)
}

// killOnHangup has the kernel kill a process group when the socket's other end closes, however we end.
// A parent-death signal would miss a perf that has file capabilities, or that a wrapper starts.
func killOnHangup(socket *os.File, group int) error {
	_, errOwner := unix.FcntlInt(socket.Fd(), unix.F_SETOWN, -group)
	_, errSignal := unix.FcntlInt(socket.Fd(), unix.F_SETSIG, int(unix.SIGKILL))
	_, errAsync := unix.FcntlInt(socket.Fd(), unix.F_SETFL, unix.O_ASYNC)
	return errors.Join(errOwner, errSignal, errAsync)
}

// tell sends a command.
func (p *perf) tell(command string) {
	p.unanswered.Add(1)
	_, _ = io.WriteString(p.control, command+"\n") // if perf has gone, its exit says why
}

// answered reports whether perf has carried out every command. It does not wait.
func (p *perf) answered() bool {
	var acks [64]byte
	if !isEmpty(p.control) {
		n, _ := p.control.Read(acks[:]) // if perf has gone, its exit says why
		p.unanswered.Add(-int32(bytes.Count(acks[:n], []byte("\n"))))
	}
	return p.unanswered.Load() == 0
}

func isEmpty(socket *os.File) bool {
	waiting := 0
	if conn, err := socket.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { waiting, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) }) // a closed socket is empty
	}
	return waiting == 0
}

func (p *perf) signal(s syscall.Signal) {
	if !isClosed(p.exited) {
		_ = unix.Kill(-p.cmd.Process.Pid, s) // it may just have exited
	}
}

// said returns the start of what perf has written to stderr.
func (p *perf) said() string {
	text, _ := io.ReadAll(io.NewSectionReader(p.log, 0, 64<<10))
	return strings.TrimSpace(string(text))
}

func (p *perf) close() {
	p.signal(syscall.SIGKILL)
	<-p.exited
	closeAll(p.files)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // none has data to lose
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
