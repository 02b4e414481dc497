package profile_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perfunwind/perfunwind/internal/testing/calltree"
	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/profile"
)

func FuzzConvert(f *testing.F) {
	fixtures, _ := filepath.Glob(filepath.Join("..", "testdata", "*", "*.data"))
	if len(fixtures) == 0 {
		f.Fatal("no recordings in testdata")
	}
	for i, path := range fixtures {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data, uint8(i))
		f.Add(data[:min(len(data), 12<<10)], uint8(i|8))
	}
	// Small seeds mutate better, and the pipe form needs no temporary file.
	r := fakeperf.App(fakeperf.Event{SampleType: fakeperf.Basic | fakeperf.Callchain | fakeperf.RegsUser | fakeperf.StackUser, UserRegs: 0x1c0})
	at := fakeperf.At{PID: 1, Time: 1, Misc: fakeperf.User}
	r.Fork(at, 2, 2)
	r.Mmap(at, 0xd000, 0x1000, 0, "//anon")
	r.Sample(at, 0xa010, 1, fakeperf.Counted(fakeperf.InUser, 0xa010, 0xb010), 0, 0)
	r.Sample(at, 0xd010, 1, 0, 2, 0x7000, 0x7000, 0xd010, 16, 0x7010, 0xb010, 16)
	f.Add(r.Pipe(), uint8(0))
	f.Add(r.Compressed(83, 100).Pipe(), uint8(1))

	f.Setenv("DEBUGINFOD_URLS", "")
	empty := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte, flags uint8) {
		opts := profile.Options{
			Stdin: bytes.NewReader(data), SymFS: empty, BuildIDDir: empty, Jobs: 1, Scan: flags&2 != 0, Stitch: flags&4 != 0,
		}
		if flags&1 != 0 {
			opts.Unwind = profile.UnwindFP
		}
		if flags&8 != 0 { // so that damaged stacks are walked through real code
			opts.SymFS = filepath.Join("..", "testdata", "root")
		}
		result, err := profile.Convert(t.Context(), opts, "-")
		if err != nil {
			if strings.Contains(err.Error(), "internal error") { // a panic that was caught
				t.Fatal(err)
			}
			return
		}
		p, err := result.Profile()
		if err != nil {
			t.Fatal(err)
		}
		if got := calltree.FromProfile(p); len(p.SampleType) == 2 && got.Samples() != result.Stats.Samples {
			t.Errorf("the profile has %d samples, and its statistics %d", got.Samples(), result.Stats.Samples)
		}
		if err := result.WriteFolded(io.Discard); err != nil {
			t.Fatal(err)
		}
	})
}
