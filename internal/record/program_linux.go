package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// A program is the user's command.
type program struct {
	cmd     *exec.Cmd
	started atomic.Bool
	exited  chan struct{}
}

// findProgram looks a command up as a shell would.
func findProgram(command []string) (*program, error) {
	name := command[0]
	path, err := exec.LookPath(name)
	switch {
	case err == nil || errors.Is(err, exec.ErrDot): // the user's own PATH has "."
	case errors.Is(err, exec.ErrNotFound):
		if _, err := exec.LookPath("./" + name); err == nil {
			return nil, &CommandError{exitNotFound, fmt.Errorf("%s: command not found; did you mean ./%s?", name, name)}
		}
		return nil, &CommandError{exitNotFound, fmt.Errorf("%s: command not found; give its path, or for a shell's command: sh -c '...'", name)}
	case errors.Is(err, fs.ErrNotExist):
		return nil, &CommandError{exitNotFound, fmt.Errorf("%s: command not found; check its path", name)}
	default:
		return nil, cannotRun(name, errors.Unwrap(err))
	}
	cmd := &exec.Cmd{Path: path, Args: command, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	return &program{cmd: cmd, exited: make(chan struct{})}, nil
}

func cannotRun(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	remedy := ""
	switch {
	case errors.Is(err, unix.EPERM):
		remedy = "; it is started under ptrace, so where that is forbidden, start it yourself and use -p PID"
	case errors.Is(err, unix.EACCES):
		remedy = "; make it executable with chmod +x"
	case errors.Is(err, unix.ENOENT):
		remedy = "; the interpreter or loader that it names is missing"
	case errors.Is(err, unix.ENOEXEC):
		remedy = "; a script needs a first line such as #!/bin/sh"
	}
	return &CommandError{exitCannotRun, fmt.Errorf("cannot run %s: %w%s", name, err, remedy)}
}

// changesUser reports whether the program is one such as sudo, which the kernel lets no plain user record.
func (p *program) changesUser() bool {
	var stat unix.Stat_t
	return unix.Stat(p.cmd.Path, &stat) == nil && stat.Mode&unix.S_ISUID != 0 && os.Geteuid() != 0 && int(stat.Uid) != os.Geteuid()
}

func (p *program) start() error {
	if err := p.cmd.Start(); err != nil {
		return cannotRun(p.cmd.Args[0], err)
	}
	p.started.Store(true)
	return nil
}

// hold starts the program and stops it after exec, so that nothing of ours is in its samples.
// The caller must stay on its thread until release.
func (p *program) hold() error {
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := p.start(); err != nil {
		return err
	}
	pid := p.cmd.Process.Pid
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case !status.Stopped():
			return fmt.Errorf("%s ended before it could be recorded", p.cmd.Args[0])
		default:
			return unix.PtraceSetOptions(pid, unix.PTRACE_O_EXITKILL) // if we end now, it has never run
		}
	}
}

func (p *program) release() error { return unix.PtraceDetach(p.cmd.Process.Pid) }

// discard ends a program that is still held.
func (p *program) discard() {
	p.signal(syscall.SIGKILL)
	p.wait()
}

func (p *program) wait() {
	_ = p.cmd.Wait() // the outcome is in ProcessState
	close(p.exited)
}

func (p *program) signal(s os.Signal) {
	if p.started.Load() {
		_ = p.cmd.Process.Signal(s) // it may have exited
	}
}
