package debuginfod

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// startDebuginfod serves the files in dir, and returns once it has the one with this id.
func startDebuginfod(t *testing.T, dir, id string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	url, port := "http://"+listener.Addr().String(), listener.Addr().(*net.TCPAddr).Port
	_ = listener.Close()
	cmd := exec.CommandContext(t.Context(), "debuginfod", "-F", "-d", testenv.Temp(t, "index"), "-p", fmt.Sprint(port), dir)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if response, err := http.Get(url + "/buildid/" + id + "/debuginfo"); err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return url
			}
		}
	}
	t.Fatal("debuginfod did not find the program")
	return ""
}

func find(t *testing.T, kind Kind, id string) (string, error) {
	out, err := exec.CommandContext(t.Context(), "debuginfod-find", string(kind), id).Output()
	return strings.TrimSpace(string(out)), err
}

func TestSharesTheCacheWithElfutils(t *testing.T) {
	testenv.Need(t, "debuginfod", "debuginfod-find")
	const id, ourMiss, theirMiss = "0123456789abcdef", "aaaaaaaaaaaaaaaa", "bbbbbbbbbbbbbbbb"
	raw := map[string][]byte{
		id:        []byte("\x01\x23\x45\x67\x89\xab\xcd\xef"),
		ourMiss:   []byte(strings.Repeat("\xaa", 8)),
		theirMiss: []byte(strings.Repeat("\xbb", 8)),
	}
	program := testenv.Compile(t, "gcc", "int main(void) { return 0; }", testenv.Temp(t, "program"), "-g", "-Wl,--build-id=0x"+id)
	want, err := os.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	setUp(t) // or debuginfod would pass our misses on to the user's servers
	setUp(t, startDebuginfod(t, filepath.Dir(program), id))

	c := New(EnvURLs(), nil)
	mustFetch(t, c, raw[id], DebugInfo, string(want))
	if _, err := c.Fetch(t.Context(), raw[ourMiss], DebugInfo); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want a miss", err)
	}
	if _, err := find(t, Executable, id); err != nil {
		t.Fatal(err)
	}
	if _, err := find(t, DebugInfo, theirMiss); err == nil {
		t.Fatal("debuginfod-find found a file that does not exist")
	}

	t.Setenv("DEBUGINFOD_URLS", serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was not cached", r.URL) }))
	c = New(EnvURLs(), nil)
	mustFetch(t, c, raw[id], Executable, string(want))
	if _, err := c.Fetch(t.Context(), raw[theirMiss], DebugInfo); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want a miss", err)
	}
	path, err := find(t, DebugInfo, id)
	if got, _ := os.ReadFile(path); string(got) != string(want) {
		t.Errorf("debuginfod-find gave %q, %v", path, err)
	}
	if path, err := find(t, DebugInfo, ourMiss); err == nil {
		t.Errorf("debuginfod-find took our miss for the file %s", path)
	}
}

func TestSameCacheFolderAsElfutils(t *testing.T) {
	testenv.Need(t, "debuginfod-find")
	setUp(t, serve(t, whole))
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, variable := range []string{"DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME"} {
		t.Setenv(variable, "") // so that it is restored
		_ = os.Unsetenv(variable)
	}
	for _, change := range []func(){
		func() {},
		func() { t.Setenv("XDG_CACHE_HOME", t.TempDir()) },
		func() { write(t, filepath.Join(home, ".debuginfod_client_cache", "cache_miss_s"), "600") },
	} {
		change()
		ours, err := New(EnvURLs(), nil).Fetch(t.Context(), someID, DebugInfo)
		if theirs, _ := find(t, DebugInfo, "ab01"); err != nil || ours != theirs {
			t.Errorf("our path is %q, theirs %q; error %v", ours, theirs, err)
		}
	}
}
