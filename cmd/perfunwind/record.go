package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/perfunwind/perfunwind/internal/record"
	"github.com/perfunwind/perfunwind/profile"
)

const recordHelp = `perfunwind record runs perf and converts the samples as they arrive, so only the profile is stored.

Usage:
  perfunwind record [flags] [--] COMMAND...
  perfunwind record [flags] -p PID
  perfunwind record [flags] -a

Ctrl-C ends the recording and writes the profile; a second one aborts. The exit status is COMMAND's.

Examples:
  perfunwind record ./app --its-flag
  perfunwind record -p $(pgrep -d, postgres) --duration 10s --off-cpu -o flame.html
`

// recordOptions are the flags that only record has.
type recordOptions struct {
	record.Options
	save string
}

func recordFlags(c *invocation) {
	f, r := c.flags, &c.record
	c.outputFlags("write to `FILE` (default cpu.pb.gz)")
	f.IntSliceVarP(&r.PIDs, "pid", "p", nil, "record these running `PIDS`, such as 12,40")
	f.BoolVarP(&r.All, "all-cpus", "a", false, "record the whole system")
	f.DurationVar(&r.Duration, "duration", 0, "stop after this `TIME`, such as 10s")
	f.StringArrayVarP(&r.Events, "event", "e", nil, "perf's `EVENT` to sample (default cpu-clock); may repeat")
	f.IntVarP(&r.Rate, "freq", "F", 0, "sample at `HZ` (default 999, or less where samples would be lost)")
	f.StringVar(&r.CallGraph, "call-graph", "", "`METHOD`: dwarf, dwarf,BYTES, fp or lbr (default dwarf, with the largest copy)")
	f.BoolVar(&r.OffCPU, "off-cpu", false, "record blocked time too")
	f.StringVar(&r.save, "save", "", "keep the recording in `FILE`")
	f.StringArrayVar(&r.PerfArgs, "perf-arg", nil, "pass `ARG` to perf record; may repeat")
	c.profileFlags()
}

// parseRecord parses flags up to the first other word, from which on all is the program's.
func (c *invocation) parseRecord(args []string) error {
	c.flags.SetInterspersed(false)
	err := c.flags.Parse(args)
	if err == nil {
		args = args[:len(args)-c.flags.NArg()]
	}
	if err := c.checkDashes(args); err != nil {
		return err
	}
	if err != nil {
		return usagef("%w; %s", err, c.hint(err))
	}
	if c.help || c.version {
		return nil
	}
	r := &c.record
	r.Command = c.flags.Args()
	r.Cgroups = r.All || c.flags.Changed("cgroup") || strings.Contains(c.opts.Root, "cgroup")
	switch {
	case len(r.Command) == 0 && len(r.PIDs) == 0 && !r.All:
		return usagef("record needs a command, -p PID or -a, as in: perfunwind record ./app")
	case len(r.PIDs) > 0 && r.All:
		return usagef("-a records every process; leave out either it or -p")
	case len(r.PIDs) > 0 && slices.Min(r.PIDs) <= 0:
		return usagef("-p: a process's number is positive")
	case c.flags.Changed("freq") && r.Rate <= 0:
		return usagef("-F: the rate must be positive")
	case c.flags.Changed("duration") && r.Duration <= 0:
		return usagef("--duration: the time must be positive")
	case strings.Contains(c.opts.Filter.Time, "%"):
		return usagef("--time in percent needs the recording's length, which is not known while recording; give seconds, as in +6,+7")
	}
	if err := c.chooseFormat(); err != nil {
		return err
	}
	c.output = cmp.Or(c.output, "cpu"+slices.Concat(c.format.extensions, []string{".pb.gz"})[0])
	return nil
}

func runRecord(ctx context.Context, c *invocation, out *output, status *status) error {
	if err := cmp.Or(c.opts.Check(), out.prepare(c.output, c.format.isBinary, c.inputs())); err != nil {
		return err
	}
	session, err := record.New(c.record.Options)
	if err != nil {
		return err
	}
	saved, err := openSaved(c.record.save, c)
	if err != nil {
		return err
	}
	ending.Store(&gentleEnd{signals: endingSignals, begin: session.Stop, abort: session.Abort})
	if err := session.Start(status.note); err != nil {
		saved.discard()
		return err
	}

	c.opts.Stdin = saved.tee(session.Stream())
	result, err := profile.Convert(ctx, c.opts, stdinPath)
	perfErr := session.Close()
	if err == nil {
		err = out.write(c.format.writerOf(result))
	}
	written := err == nil
	err = errors.Join(perfErr, err, saved.close())
	if err != nil {
		status.say(err.Error()) // now, since the program may run for long yet
	}

	state := session.Wait(func() { status.note("the recording is over; waiting for " + c.record.Command[0] + " to end") })
	if written {
		status.summarizeRecording(result, out.name(), c.record.OffCPU)
		if result.Stats.OffCPU > 0 && c.format == defaultFormat {
			status.note("for where it waited, run: perfunwind top --event off-cpu --no-kernel -n 40 " + out.name())
		}
	}
	return endOf(state, err != nil)
}

func (s *status) summarizeRecording(result *profile.Result, written string, offCPU bool) {
	if s.quiet {
		return
	}
	stats := result.Stats
	if stats.Samples == 0 && stats.OffCPU == 0 {
		remedy := "record for longer, raise -F, or see where it waits with --off-cpu"
		if offCPU {
			remedy = "a wait that began earlier is not seen, so start recording before it"
		}
		s.say("no samples (in " + written + "): what was recorded hardly ran; " + remedy)
		return
	}
	s.summarizeWith(stats, "in "+written)
	_ = writeHottest(s.file, result) // there is nowhere else to report it
}

// A programEnd is an exit status to pass on, with nothing more to say.
type programEnd struct {
	code   int
	signal syscall.Signal // or 0
}

func (programEnd) Error() string { return "the recorded program failed" }

// endOf returns the program's own failure if it had one, or else ours.
func endOf(state *os.ProcessState, failed bool) error {
	switch {
	case state != nil && !state.Success():
		if status, _ := state.Sys().(syscall.WaitStatus); status.Signaled() {
			return programEnd{code: 128 + int(status.Signal()), signal: status.Signal()}
		}
		return programEnd{code: state.ExitCode()}
	case failed:
		return programEnd{code: exitFailed}
	}
	return nil
}

func (e programEnd) exit() {
	if slices.Contains(endingSignals, os.Signal(e.signal)) { // any other would pass for a crash of ours
		dieOf(e.signal)
	}
	os.Exit(e.code)
}
