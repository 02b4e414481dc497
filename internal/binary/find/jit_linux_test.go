package find

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/fakeperf"
	"github.com/perfunwind/perfunwind/internal/testing/spin"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
)

// A jitRun is a process of this machine that ran from ten minutes to five minutes ago.
type jitRun struct {
	*Recording
	process *Process
}

func newJITRun(t *testing.T) *jitRun {
	reader := spin.Reader(t)
	reader.Boot = time.Now().Add(-time.Hour)
	finder := New(t.Context(), Search{})
	t.Cleanup(finder.Close)
	// No real process has so high an id.
	p := &Process{PID: int32(1<<30 + os.Getpid()), Began: uint64(50 * time.Minute), Ended: uint64(55 * time.Minute), Recorder: NoUser}
	return &jitRun{finder.Recording(reader, Origin{Dir: t.TempDir(), Written: time.Now()}), p}
}

func (r *jitRun) want(t *testing.T, dump *perfdata.Mmap, refusal string) {
	t.Helper()
	var all Notes
	files := r.JIT(r.process, dump, &all)
	name, _, _ := files.FinalMap().Find(0x1000)
	if found := files.FinalDump(); found != nil {
		name = found.Code(0).Name()
	}
	if notes := fmt.Sprint(all.All()); (name == "f") != (refusal == "") || !strings.Contains(notes, refusal) {
		t.Errorf("got the name %q and the notes %s, want the refusal %q", name, notes, refusal)
	}
}

func mustDo(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhoseMap(t *testing.T) {
	const during, user = 7 * time.Minute, 1234
	for name, c := range map[string]struct {
		age                   time.Duration
		beside, link, running bool
		owner, recorder       int
		byPerf                bool
		refusal               string
	}{
		"written while it ran":       {age: during},
		"written at its exit":        {age: 5*time.Minute + 100*time.Millisecond},
		"written after recording":    {running: true},
		"older":                      {age: 11 * time.Minute, refusal: "older than its process"},
		"newer":                      {age: 4 * time.Minute, refusal: "after its process ended"},
		"a new copy":                 {beside: true},
		"an old copy":                {beside: true, age: time.Hour, refusal: "older than its process"},
		"our own link":               {age: during, link: true},
		"another user's link":        {age: during, link: true, owner: user, refusal: "a link that user 1234 made"},
		"another user's, backdated":  {age: during, owner: user, refusal: "put there after"},
		"the recorder's":             {age: during, owner: user, recorder: user, byPerf: true},
		"not the recorder's":         {running: true, owner: user, byPerf: true, refusal: "did not start the process"},
		"of a user whom root traced": {running: true, owner: user},
	} {
		t.Run(name, func(t *testing.T) {
			if c.owner != 0 && os.Geteuid() != 0 {
				testenv.Unavailable(t, "only root can give a file away")
			}
			r := newJITRun(t)
			r.process.Recorder, r.process.ByPerf = c.recorder, c.byPerf
			if c.running {
				r.process.Ended = 0
			}
			path := fmt.Sprintf("/tmp/perf-%d.map", r.process.PID)
			if c.beside {
				path = filepath.Join(r.dir, filepath.Base(path))
			}
			t.Cleanup(func() { _ = os.Remove(path) })
			if c.link {
				mustDo(t, os.Symlink(filepath.Join(t.TempDir(), "target"), path))
			}
			mustDo(t, os.WriteFile(path, []byte("1000 10 f\n"), 0o600))
			mustDo(t, os.Chtimes(path, time.Time{}, time.Now().Add(-c.age)))
			if c.owner != 0 {
				mustDo(t, os.Lchown(path, c.owner, -1))
			}
			r.want(t, nil, c.refusal)
		})
	}
}

func TestWhoseDump(t *testing.T) {
	for name, c := range map[string]struct {
		pid     uint32
		at      time.Duration
		refusal string
	}{
		"its own":     {7, 51 * time.Minute, ""},
		"another pid": {8, 51 * time.Minute, "that of process 8"},
		"earlier run": {7, 49 * time.Minute, "another run"},
		"later run":   {7, 56 * time.Minute, "another run"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newJITRun(t)
			load := fakeperf.Pack(c.pid, c.pid, 0x1000, 0x1000, 16, 1, "f")
			data := fakeperf.Pack([]uint32{0x4A695444, 1, 40, 62, 0, c.pid}, int(c.at), 0, uint32(0), uint32(16+len(load)), int(c.at), load)
			mustDo(t, os.WriteFile(filepath.Join(r.dir, "jit-7.dump"), data, 0o600))
			r.want(t, &perfdata.Mmap{Path: []byte("/elsewhere/jit-7.dump"), Time: r.process.Began}, c.refusal)
		})
	}
}
