package profile_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/fakerun"
	"github.com/perfunwind/perfunwind/profile"
)

func TestTopSaysHowToReachTheSource(t *testing.T) {
	r := fakeperf.App(fakerun.Chains)
	const kernel = uint64(0xffffffff81000000)
	r.Sample(fakeperf.At{PID: 1, Time: 1, Misc: fakeperf.Kernel}, kernel, 1, fakeperf.Counted(fakeperf.InKernel, kernel, fakeperf.InUser, 0xa010))
	r.Mmap(fakeperf.At{PID: -1, Misc: fakeperf.Kernel}, kernel, 0x1000, kernel, "[kernel.kallsyms]_text")
	table := func(opts profile.Options, by profile.By, path string) string {
		opts.Stdin = bytes.NewReader(r.Pipe())
		top, err := convertRecording(t, path, opts).Top(profile.TopOptions{By: by})
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := top.WriteTable(&out, 0); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	if got := table(profile.Options{}, profile.ByLine, "-"); !strings.Contains(got, "100% is in the kernel: --no-kernel") {
		t.Errorf("no word of the kernel in:\n%s", got)
	}
	got := table(profile.Options{NoKernel: true}, profile.ByLine, "-")
	if strings.Contains(got, "kernel") || !strings.Contains(got, "100% is in code of a that has no lines") {
		t.Errorf("want only the missing lines in:\n%s", got)
	}
	if got := table(profile.Options{SymFS: "../testdata/root"}, profile.ByLine, demoRecording); strings.Contains(got, "% is in") {
		t.Errorf("a program with lines needs no hint:\n%s", got)
	}
}
