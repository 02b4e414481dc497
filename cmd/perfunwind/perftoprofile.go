package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/perfunwind/perfunwind/profile"
)

// perfToProfile stands in for the converter that pprof runs when it is given a perf.data.
func perfToProfile(ctx context.Context, args []string, out *output, status *status) error {
	const usage = "usage: perf_to_profile -i perf.data -o profile.pb.gz [-f]"
	flags := pflag.NewFlagSet("perf_to_profile", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	input, path := flags.StringP("input", "i", "", ""), flags.StringP("output", "o", "", "")
	force := flags.BoolP("force", "f", false, "")
	flags.BoolP("jit", "j", false, "") // it allows unaligned JIT mappings, which we always do
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		_, err = fmt.Println(usage)
		return err
	} else if err != nil || *input == "" || *path == "" || flags.NArg() > 0 {
		return usagef(usage)
	}
	if _, err := os.Stat(*path); err == nil && !*force {
		return fmt.Errorf("%s exists; -f overwrites it", *path)
	}
	files := []string{*input}
	if err := out.prepare(*path, true, files); err != nil {
		return err
	}
	if out.old != nil {
		out.method = inPlace // pprof reads through a descriptor that it opened earlier
	}
	opts := profile.Options{Progress: status.watch()}
	return explainMissing(convertTo(ctx, opts, files, defaultFormat, out, status), files)
}
