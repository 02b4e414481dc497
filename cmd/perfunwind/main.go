// Command perfunwind turns a Linux perf.data into a pprof profile.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/perfunwind/perfunwind/internal/record"
	"github.com/perfunwind/perfunwind/profile"
)

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
	exitGate   = 3
)

func main() {
	tuneGC()
	status := newStatus(os.Stderr)
	out := new(output)
	handleSignals(out, status)

	err := run(context.Background(), os.Args, out, status)
	status.clear()
	if err == nil {
		return
	}
	if end, ok := errors.AsType[programEnd](err); ok {
		end.exit()
	}
	status.say(err.Error())
	os.Exit(exitCode(err))
}

func exitCode(err error) int {
	if command, ok := errors.AsType[*record.CommandError](err); ok {
		return command.Status
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(*profile.OptionError)) {
		return exitUsage
	}
	if errors.As(err, new(gateError)) {
		return exitGate
	}
	return exitFailed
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
	if c.command.runsProgram { // whose stdin and terminal they are
		return c.command.run(ctx, c, out, status)
	}
	c.opts.Progress = status.watch()
	if len(c.files) == 0 {
		path, err := defaultInput(os.Stdin, &c.opts, stdinPatience)
		if err != nil {
			return err
		}
		c.files = []string{path}
	}
	if slices.Contains(c.files, stdinPath) {
		outlastInterrupt(os.Stdin, status)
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
