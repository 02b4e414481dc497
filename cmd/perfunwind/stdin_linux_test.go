package main

import (
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfunwind/perfunwind/profile"
)

func TestSilentStdin(t *testing.T) {
	const start = "PERFILE2\x10\x00\x00\x00\x00\x00\x00\x00"
	for name, connect := range map[string]func() (r, w *os.File){
		"pipe": func() (r, w *os.File) {
			r, w, err := os.Pipe()
			return must(r, err), w
		},
		"socket": func() (r, w *os.File) {
			fds := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
			return os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			var opts profile.Options

			// With no perf.data, there is nothing to do but wait.
			r, w := connect()
			defer r.Close()
			time.AfterFunc(50*time.Millisecond, func() {
				must(w.WriteString(start))
				must(0, w.Close())
			})
			if path, err := defaultInput(r, &opts, 0); path != stdinPath || string(must(io.ReadAll(opts.Stdin))) != start {
				t.Errorf("slow: got %q, %v", path, err)
			}

			must(0, os.WriteFile(defaultPath, nil, 0o600))
			if path, err := defaultInput(r, &opts, time.Hour); path != defaultPath {
				t.Errorf("ended: got %q, %v", path, err)
			}
			silent, writer := connect()
			defer writer.Close()
			if path, err := defaultInput(silent, &opts, time.Millisecond); !errors.As(err, new(usageError)) {
				t.Errorf("silent: got %q, %v", path, err)
			}
		})
	}
}
