//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// A cost is what one run of a tool took.
type cost struct {
	Wall, CPU time.Duration
	PeakRSS   int64 // bytes
	TimedOut  bool
}

// A row is a tool and what came of running it.
type row struct {
	tool
	costs   []cost
	samples int64
	err     error
}

// race runs the tools in turn, round after round, so that a change in the
// machine's load falls on all of them alike.
func (b *bench) race(tools []tool) []row {
	rows := make([]row, len(tools))
	for i, t := range tools {
		if rows[i].tool = t; i == 0 || t.input != tools[i-1].input {
			rows[i].err = reload(t.input.path, b.smallPages)
		}
	}
	for range b.runs {
		for i := range rows {
			r := &rows[i]
			if r.err == nil && (len(r.costs) == 0 || !r.slow && !r.costs[0].TimedOut) {
				r.err = b.measure(r)
			}
		}
	}
	return rows
}

// measure runs r's tool once more, and checks the output of its first run.
func (b *bench) measure(r *row) error {
	first := len(r.costs) == 0
	if b.cold {
		if err := evict(r.input.path); err != nil {
			return err
		}
	}
	args := []string{"helper-launch", "-timeout", b.timeout.String()}
	if r.piped {
		args = append(args, "-feed", r.input.path)
	}
	if r.toStdout {
		args = append(args, "-stdout", r.output)
	}
	report, err := capture(exec.Command(b.self, append(args, r.args...)...))
	if err != nil {
		return err
	}
	var c cost
	if err := json.Unmarshal(report, &c); err != nil {
		return err
	}
	r.costs = append(r.costs, c)
	if r.count == nil || c.TimedOut {
		return nil
	}
	if first {
		if r.samples, err = r.count(r.output); err != nil {
			return err
		}
		// A peer's miscount shows in the table; ours is a failure.
		if r.samples != r.input.samples && slices.Contains(ourKeys, r.key) {
			return fmt.Errorf("counted %d samples of %d", r.samples, r.input.samples)
		}
	}
	// The next tool should not pay for freeing this one's output.
	return os.Remove(r.output)
}

// launch runs a command and prints its cost as JSON. Linux starts a child's
// ru_maxrss at its parent's peak, so the parent must be this small, fresh
// process and not the one that parses profiles.
func launch(args []string) error {
	flags := flag.NewFlagSet("helper-launch", flag.ExitOnError)
	timeout := flags.Duration("timeout", time.Hour, "limit for the command")
	feed := flags.String("feed", "", "file to pipe to its stdin")
	stdout := flags.String("stdout", "", "file to take its stdout")
	if err := flags.Parse(args); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, flags.Arg(0), flags.Args()[1:]...)
	cmd.Stderr = os.Stderr
	// perf script's addr2line children have to end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if *stdout != "" {
		f, err := os.Create(*stdout)
		if err != nil {
			return err
		}
		defer f.Close()
		cmd.Stdout = f
	}
	if *feed != "" {
		cat := exec.Command("cat", *feed)
		pipe, err := cat.StdoutPipe()
		if err != nil {
			return err
		}
		if err := cat.Start(); err != nil {
			return err
		}
		// Closing the pipe ends a cat whose reader gave up early.
		defer func() { _, _ = pipe.Close(), cat.Wait() }()
		cmd.Stdin = pipe
	}

	start := time.Now()
	err := cmd.Run()
	c := cost{Wall: time.Since(start), TimedOut: errors.Is(ctx.Err(), context.DeadlineExceeded)}
	if !c.TimedOut {
		if err != nil {
			return err
		}
		c.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		c.PeakRSS = int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10 //nolint:unconvert // 32 bits on some hosts
	}
	return json.NewEncoder(os.Stdout).Encode(c)
}
