package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A terminal is a pseudo-terminal: a program writes to its device.
type terminal struct {
	device, screen *os.File
	shown          []byte
}

func newTerminal(t *testing.T, columns uint16) *terminal {
	fd := must(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))
	must(0, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(0, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: columns}))
	name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(fd, unix.TIOCGPTN)))
	tty := &terminal{screen: os.NewFile(uintptr(fd), "screen"), device: must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))}
	t.Cleanup(func() { _, _ = tty.device.Close(), tty.screen.Close() })
	return tty
}

// await reads until what has been shown matches a pattern.
func (tty *terminal) await(t *testing.T, pattern string) {
	t.Helper()
	must(0, tty.screen.SetReadDeadline(time.Now().Add(time.Minute)))
	for buffer := make([]byte, 4096); !regexp.MustCompile(pattern).Match(tty.shown); {
		n, err := tty.screen.Read(buffer)
		if tty.shown = append(tty.shown, buffer[:n]...); err != nil {
			t.Fatalf("no %q in %q: %v", pattern, tty.shown, err)
		}
	}
}

func TestTerminalIsRefusedForBinaryData(t *testing.T) {
	for _, args := range [][]string{nil, {"-o", "/dev/stdout"}, {"-o", "-"}, {"--format", "folded", "-"}} {
		tty := newTerminal(t, 80)
		cmd := exec.CommandContext(t.Context(), "perfunwind", append(args, fixture(t, "demo.data"))...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = tty.device, tty.device, tty.device
		if _ = cmd.Run(); cmd.ProcessState.ExitCode() != exitUsage {
			t.Errorf("%v: %v", args, cmd.ProcessState)
		}
		tty.await(t, `^(\r[^\n]*\x1b\[K)?perfunwind: .*is a terminal; `)
	}
}

func TestProgressWhileAPipeIsSilent(t *testing.T) {
	tty := newTerminal(t, 12)
	cmd := exec.CommandContext(t.Context(), "perfunwind", "--symfs", fixture(t, "root"), "-")
	cmd.Stderr = tty.device
	pipe := must(cmd.StdinPipe())
	must(0, cmd.Start())
	tty.await(t, `^(\rreading 0 M\x1b\[K){2}`)
	must(pipe.Write(must(os.ReadFile(fixture(t, "demo.data")))))
	must(0, pipe.Close())
	tty.await(t, `\r\x1b\[Kperfunwind: 129 samples[^\x1b]*\n$`)
	must(0, cmd.Wait())
}

func TestSignalLeavesNoFile(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		tty, dir := newTerminal(t, 80), t.TempDir()
		// A test that runs in a shell's background would pass on its ignoring of SIGINT.
		cmd := exec.CommandContext(t.Context(), "env", "--default-signal=INT", "perfunwind", "-o", "cpu.pb.gz", "-")
		cmd.Dir, cmd.Stderr = dir, tty.device
		must(cmd.StdinPipe())
		must(0, cmd.Start())
		tty.await(t, `reading 0 MB \d+s`)
		must(0, cmd.Process.Signal(signal))
		if _ = cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != signal {
			t.Errorf("%v: %v", signal, cmd.ProcessState)
		}
		tty.await(t, `\r\x1b\[K$`)
		if left := must(os.ReadDir(dir)); len(left) > 0 {
			t.Errorf("%v left %v", signal, left)
		}
	}
}

func TestInterruptedWriteLeavesNoFile(t *testing.T) {
	dir, out := t.TempDir(), new(output)
	must(0, out.prepare(dir+"/cpu.pb.gz", true, nil))
	err := out.write(func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		out.partial.Abandon()
		return err
	})
	if left := must(os.ReadDir(dir)); err == nil || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestClosedPipe(t *testing.T) {
	r, w, err := os.Pipe()
	must(0, errors.Join(err, r.Close()))
	defer w.Close()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "perfunwind", fixture(t, "demo.data"))
	cmd.Stdout, cmd.Stderr = w, &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != exitFailed || stderr.String() != "perfunwind: writing stdout: broken pipe\n" {
		t.Errorf("%v: %s", cmd.ProcessState, &stderr)
	}
}
