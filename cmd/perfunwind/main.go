// Command perfunwind turns a Linux perf.data into a pprof profile.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/perfunwind/perfunwind/internal/base/text"
	"github.com/perfunwind/perfunwind/internal/binary/debuginfod"
	"github.com/perfunwind/perfunwind/profile"
)

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	tuneGC()
	signal.Ignore(syscall.SIGPIPE) // so that a closed pipe is an error that we can explain
	status := newStatus(os.Stderr)
	out := new(output)
	go exitOnSignal(out, status)

	err := run(context.Background(), os.Args, out, status)
	status.clear()
	if err == nil {
		return
	}
	for line := range strings.SplitSeq("perfunwind: "+err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, text.Plain(line))
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(*profile.OptionError)) {
		os.Exit(exitUsage)
	}
	os.Exit(exitFailed)
}

// exitOnSignal does not wait for the work to stop, which may be blocked on a pipe.
func exitOnSignal(out *output, status *status) {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	s := <-signals
	out.partial.Abandon()
	debuginfod.Abandon()
	status.clear()
	// A shell goes on with its loop or script unless we die of the signal itself.
	signal.Reset(s)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(s) == nil {
		time.Sleep(time.Second)
	}
	number, _ := s.(syscall.Signal)
	os.Exit(128 + int(number))
}

// tuneGC leaves the first 128 MB uncollected, unless the user has a setting.
// Nearly all that a conversion allocates stays in use until it ends.
func tuneGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(3200) // of the 4 MB at which the first collection would start
	runtime.AddCleanup(new([64]byte), func(int) { debug.SetGCPercent(25) }, 0)
}

func run(ctx context.Context, args []string, out *output, status *status) error {
	if strings.TrimSuffix(filepath.Base(args[0]), ".exe") == "perf_to_profile" {
		return perfToProfile(ctx, args[1:], out, status)
	}
	c, err := parseArgs(args[1:])
	switch {
	case err != nil:
		return err
	case c.help:
		_, err = io.WriteString(os.Stdout, c.usage())
		return err
	case c.version:
		_, err = fmt.Println("perfunwind", version())
		return err
	}
	status.quiet = c.quiet
	c.opts.Progress = status.watch()
	if len(c.files) == 0 {
		path, err := defaultInput(os.Stdin, &c.opts, stdinPatience)
		if err != nil {
			return err
		}
		c.files = []string{path}
	}
	return explainMissing(c.command.run(ctx, c, out, status), c.files)
}

func convert(ctx context.Context, c *invocation, out *output, status *status) error {
	if err := out.prepare(c.output, c.format.isBinary, c.inputs()); err != nil {
		return err
	}
	return convertTo(ctx, c.opts, c.files, c.format, out, status)
}

func convertTo(ctx context.Context, opts profile.Options, files []string, format *format, out *output, status *status) error {
	result, err := profile.Convert(ctx, opts, files...)
	if err != nil {
		return err
	}
	status.clear()
	if err := out.write(format.writerOf(result)); err != nil {
		return err
	}
	status.summarize(result.Stats, files)
	return nil
}

// release is set by the release script.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
