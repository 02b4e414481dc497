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

	control, acks *os.File
	unanswered    atomic.Int32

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
	// The recording, perf's answers, our commands, and a pipe that is only ever closed.
	var reads, writes [4]*os.File
	for i := range reads {
		reads[i], writes[i], err = os.Pipe()
		if err != nil {
			return nil, err
		}
		ours, other := reads[i], writes[i]
		if i >= 2 {
			ours, other = other, ours
		}
		p.files = append(p.files, ours)
		theirs = append(theirs, other)
	}
	p.output = reads[0]
	p.acks = reads[1]
	p.control = writes[2]
	_, _ = unix.FcntlInt(writes[0].Fd(), unix.F_SETPIPE_SZ, chunkSize) // advice only
	log, err := unix.MemfdCreate("perf's messages", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p.log = os.NewFile(uintptr(log), "perf's messages")
	p.files = append(p.files, p.log)

	p.cmd = exec.Command(path, slices.Concat([]string{"record", "--control", "fd:3,4"}, args)...)
	p.cmd.ExtraFiles = []*os.File{reads[2], writes[1]}
	p.cmd.Stdout = writes[0]
	p.cmd.Stdin = reads[3]
	p.cmd.Stderr = p.log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's signals
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	if err := killOnHangup(reads[3], p.cmd.Process.Pid); err != nil {
		p.signal(syscall.SIGKILL)
		return nil, fmt.Errorf("tying perf's life to ours: %w", err)
	}
	return p, nil
}

// killOnHangup has the kernel kill a process group when the pipe's other end closes, however we end.
// A parent-death signal would miss a perf that has file capabilities, or that a wrapper starts.
func killOnHangup(pipe *os.File, group int) error {
	_, errOwner := unix.FcntlInt(pipe.Fd(), unix.F_SETOWN, -group)
	_, errSignal := unix.FcntlInt(pipe.Fd(), unix.F_SETSIG, int(unix.SIGKILL))
	_, errAsync := unix.FcntlInt(pipe.Fd(), unix.F_SETFL, unix.O_ASYNC)
	return errors.Join(errOwner, errSignal, errAsync)
}

// tell sends a command.
func (p *perf) tell(command string) {
	p.unanswered.Add(1)
	_, _ = io.WriteString(p.control, command+"\n") // if perf has gone, its exit says why
}

// answered reports whether perf has carried out every command. With wait, it is false only once perf has gone.
func (p *perf) answered(wait bool) bool {
	var acks [64]byte
	for p.unanswered.Load() > 0 && (wait || !isEmpty(p.acks)) {
		n, err := p.acks.Read(acks[:])
		if err != nil {
			return false
		}
		p.unanswered.Add(-int32(bytes.Count(acks[:n], []byte("\n"))))
	}
	return p.unanswered.Load() == 0
}

// ask sends a command and waits for it. perf must not be blocked on its output.
func (p *perf) ask(command string) bool {
	p.tell(command)
	return p.answered(true)
}

func isEmpty(pipe *os.File) bool {
	waiting := 0
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { waiting, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) }) // a closed pipe is empty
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
