package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

func replace(t *testing.T, path string) {
	t.Helper()
	must(0, exec.CommandContext(t.Context(), "perfunwind", "-o", path, fixture(t, "demo.data")).Run())
	if len(must(os.ReadFile(path))) == 0 {
		t.Error("nothing was written")
	}
}

func TestReplacedFileKeepsItsOwner(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cpu.pb.gz")
	must(0, os.WriteFile(path, nil, 0o640))
	if err := os.Chown(path, 1234, 5678); err != nil {
		testenv.Unavailable(t, "%v", err)
	}
	replace(t, path)
	if got := must(os.Stat(path)).Sys().(*syscall.Stat_t); got.Uid != 1234 || got.Gid != 5678 || got.Mode&0o777 != 0o640 {
		t.Errorf("owner %d:%d, mode %o", got.Uid, got.Gid, got.Mode)
	}
}

func TestReplacedFileKeepsItsAttributes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cpu.pb.gz")
	must(0, os.WriteFile(path, nil, 0o640))
	if err := unix.Setxattr(path, "user.note", []byte("kept"), 0); err != nil {
		testenv.Unavailable(t, "%v", err)
	}
	replace(t, path)
	if _, err := unix.Getxattr(path, "user.note", nil); err != nil {
		t.Error(err)
	}
}

func TestSignalLeavesNoDownload(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "\x7fELF and then silence")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	cache := t.TempDir()
	files := func() []string { return must(filepath.Glob(filepath.Join(cache, "*", "*"))) }
	cmd := exec.CommandContext(t.Context(), "perfunwind", fixture(t, "demo.data"))
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS="+server.URL, "DEBUGINFOD_CACHE_PATH="+cache)
	must(0, cmd.Start())
	for deadline := time.Now().Add(time.Minute); len(files()) == 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no download began")
		}
	}
	must(0, cmd.Process.Signal(syscall.SIGTERM))
	_ = cmd.Wait()
	if left := files(); len(left) > 0 {
		t.Errorf("the cache holds %q", left)
	}
}
