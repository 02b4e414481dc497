package debuginfod

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	someID   = []byte{0xab, 0x01}
	contents = elfFile(someID, ".debug_info", elf.SHT_PROGBITS)
)

// elfFile returns a small file with a build id of two bytes and one more section.
func elfFile(id []byte, section string, kind elf.SectionType) string {
	note := "\x04\x00\x00\x00\x02\x00\x00\x00\x03\x00\x00\x00GNU\x00" + string(id) + "\x00\x00"
	names := "\x00" + section + "\x00"
	const headers = 64 + 4*64
	data, _ := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		Sections [4]elf.Section64
	}{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Version: 1, Shoff: 64, Shentsize: 64, Shnum: 4, Shstrndx: 2},
		[4]elf.Section64{
			1: {Type: uint32(elf.SHT_NOTE), Off: headers, Size: uint64(len(note))},
			2: {Type: uint32(elf.SHT_STRTAB), Off: headers + uint64(len(note)), Size: uint64(len(names))},
			3: {Name: 1, Type: uint32(kind), Off: headers + uint64(len(note+names)), Size: 4},
		},
	})
	return string(data) + note + names + "body"
}

// setUp gives the test an empty cache, which it returns, and only these servers.
func setUp(t *testing.T, urls ...string) string {
	t.Helper()
	for _, setting := range []string{"TIMEOUT", "MAXTIME", "MAXSIZE", "HEADERS_FILE", "RETRY_LIMIT", "IMA_CERT_PATH"} {
		t.Setenv("DEBUGINFOD_"+setting, "")
	}
	dir := filepath.Join(t.TempDir(), "cache")
	t.Setenv("DEBUGINFOD_CACHE_PATH", dir)
	t.Setenv("DEBUGINFOD_URLS", strings.Join(urls, " "))
	return dir
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s.URL
}

func whole(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, contents) }

func silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func cutShort(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Length", "1000")
	whole(w, r)
	w.(http.Flusher).Flush()
}

func stalls(w http.ResponseWriter, r *http.Request) {
	cutShort(w, r)
	silent(w, r)
}

func mustFetch(t *testing.T, c *Client, id []byte, kind Kind, want string) {
	t.Helper()
	path, err := c.Fetch(t.Context(), id, kind)
	if got, _ := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("Fetch(%x, %s) gave %d bytes, want %d; error %v", id, kind, len(got), len(want), err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNoURLs(t *testing.T) {
	setUp(t, "ima:ignore", " ")
	c := New(EnvURLs(), nil)
	if _, err := c.Fetch(t.Context(), someID, DebugInfo); c != nil || !errors.Is(err, ErrNotFound) || c.Err() != nil {
		t.Errorf("got %v, %v", c, err)
	}
}

func TestURLForms(t *testing.T) {
	root := t.TempDir()
	write(t, filepath.Join(root, "sub/buildid/ab01/debuginfo"), contents)
	url := serve(t, http.FileServer(http.Dir(root)).ServeHTTP) + "/sub"
	for _, form := range []string{url + "/", strings.TrimPrefix(url, "http://"), "file://" + filepath.ToSlash(root) + "/sub"} {
		setUp(t, "ima:ignore", form)
		mustFetch(t, New(EnvURLs(), nil), someID, DebugInfo, contents)
	}
}

func TestOneDownloadForManyCallers(t *testing.T) {
	var requests atomic.Int32
	setUp(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		whole(w, r)
	}))
	var reports []string
	c := New(EnvURLs(), func(what string, done, total int64) { reports = append(reports, fmt.Sprint(what, " ", done, total)) })
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() { mustFetch(t, c, someID, DebugInfo, contents) })
	}
	callers.Wait()
	if requests.Load() != 1 || !slices.Equal(reports, []string{fmt.Sprint("debuginfo ab01 ", len(contents), len(contents))}) {
		t.Errorf("%d requests, progress %q", requests.Load(), reports)
	}
}

func TestMissesExpire(t *testing.T) {
	var present atomic.Bool
	dir := setUp(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !present.Load() {
			w.WriteHeader(http.StatusNotFound)
		}
		whole(w, r)
	}))
	c := New(EnvURLs(), nil)
	for range 2 {
		if _, err := c.Fetch(t.Context(), someID, DebugInfo); !errors.Is(err, ErrNotFound) || c.Err() != nil {
			t.Fatalf("got %v and %v, want only a miss", err, c.Err())
		}
		present.Store(true)
	}
	write(t, filepath.Join(dir, "cache_miss_s"), "0\n")
	mustFetch(t, c, someID, DebugInfo, contents)
}

func TestFaultsAreNotCached(t *testing.T) {
	for _, test := range []struct {
		want, setting, value string
		handler              http.HandlerFunc
	}{
		{"503", "", "", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }},
		{"not an ELF", "", "", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Log in") }},
		{"not an ELF", "", "", func(http.ResponseWriter, *http.Request) {}},
		{"too many redirects", "", "", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) }},
		{"unexpected EOF", "", "", cutShort},
		{"DEBUGINFOD_MAXSIZE", "DEBUGINFOD_MAXSIZE", "999", stalls},
		{"DEBUGINFOD_MAXSIZE", "DEBUGINFOD_MAXSIZE", "100000", func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				whole(w, r)
			}
		}},
		{"DEBUGINFOD_MAXTIME", "DEBUGINFOD_MAXTIME", "1", stalls},
		{"DEBUGINFOD_TIMEOUT", "DEBUGINFOD_TIMEOUT", "1", stalls},
	} {
		t.Run(test.want, func(t *testing.T) {
			dir := setUp(t, serve(t, test.handler), serve(t, http.NotFound))
			if test.setting != "" {
				t.Setenv(test.setting, test.value)
			}
			c := New(EnvURLs(), nil)
			_, err := c.Fetch(t.Context(), someID, DebugInfo)
			if errors.Is(err, ErrNotFound) || !strings.Contains(fmt.Sprint(err), test.want) || fmt.Sprint(c.Err()) != fmt.Sprint(err) {
				t.Errorf("got %v and %v", err, c.Err())
			}
			if left, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(left) > 0 {
				t.Errorf("the cache holds %q", left)
			}
		})
	}
}

func TestWrongFilesStayOutOfTheCache(t *testing.T) {
	for _, test := range []struct {
		want, file string
		kind       Kind
	}{
		{"build id", elfFile([]byte{1, 2}, ".debug_info", elf.SHT_PROGBITS), DebugInfo},
		{"cut short", contents[:100], DebugInfo},
		{"cut short", contents[:len(contents)-1], Executable},
		{"neither symbols", elfFile(someID, ".text", elf.SHT_PROGBITS), DebugInfo},
		{"no code", elfFile(someID, ".text", elf.SHT_NOBITS), Executable},
	} {
		wrong := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, test.file) })
		dir := setUp(t, wrong)
		if _, err := New(EnvURLs(), nil).Fetch(t.Context(), someID, test.kind); !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
		if left, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(left) > 0 {
			t.Errorf("%s: the cache holds %q", test.want, left)
		}

		dir = setUp(t, wrong, serve(t, whole))
		write(t, filepath.Join(dir, "ab01", string(test.kind)), test.file)
		mustFetch(t, New(EnvURLs(), nil), someID, test.kind, contents)
	}
}

func TestAnyServerWillDo(t *testing.T) {
	setUp(t, serve(t, silent), serve(t, cutShort), serve(t, http.NotFound), serve(t, func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(50 * time.Millisecond)
		whole(w, r)
	}))
	c := New(EnvURLs(), nil)
	mustFetch(t, c, someID, DebugInfo, contents)
	if err := c.Err(); strings.Contains(fmt.Sprint(err), "unreachable") {
		t.Errorf("waited for the silent server: %v", err)
	}
}

func TestOneWaitForADeadServer(t *testing.T) {
	closed := httptest.NewServer(nil)
	defer closed.Close()
	var asked atomic.Int32
	counted := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			asked.Add(1)
		}
		silent(w, r)
	}
	urls := []string{serve(t, counted), serve(t, silent), strings.Replace(closed.URL, "//", "//user:secret@", 1)}
	closed.Close()
	dir := setUp(t, urls...)
	c := New(EnvURLs(), nil)
	c.patience = 500 * time.Millisecond
	const numCallers = 8
	var callers sync.WaitGroup
	for i := range byte(numCallers) {
		callers.Go(func() {
			for j := range byte(10) {
				if _, err := c.Fetch(t.Context(), []byte{i, j}, DebugInfo); err == nil || errors.Is(err, ErrNotFound) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	callers.Wait()
	if n := asked.Load(); n > numCallers {
		t.Errorf("a dead server was asked %d times by %d callers", n, numCallers)
	}
	if text := fmt.Sprint(c.Err()); strings.Count(text, "unreachable") != len(urls) || strings.Contains(text, "secret") {
		t.Errorf("Err() = %s", text)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("something was cached")
	}
}

func TestBusyServerIsNotDead(t *testing.T) {
	const patience = 600 * time.Millisecond
	setUp(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			time.Sleep(patience * 3 / 2)
		}
		whole(w, r)
	}))
	c := New(EnvURLs(), nil)
	c.patience = patience
	mustFetch(t, c, someID, DebugInfo, contents)
}

func TestCancelBlamesNoServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	setUp(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, string(DebugInfo)) {
			cancel()
			silent(w, r)
		}
		whole(w, r)
	}))
	c := New(EnvURLs(), nil)
	if _, err := c.Fetch(ctx, someID, DebugInfo); !errors.Is(err, context.Canceled) || c.Err() != nil {
		t.Errorf("got %v and %v", err, c.Err())
	}
	mustFetch(t, c, someID, Executable, contents)
}

func TestHeadersStayWithTheirHost(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") != "" {
			t.Error("the header followed the redirect")
		}
		whole(w, r)
	})
	setUp(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Token") != "a: b":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path != "/moved":
			http.Redirect(w, r, "/moved", http.StatusFound)
		default:
			http.Redirect(w, r, other, http.StatusFound)
		}
	}))
	t.Setenv("DEBUGINFOD_HEADERS_FILE", write(t, filepath.Join(t.TempDir(), "headers"), "\r\nx-token: a: b\r\n"))
	mustFetch(t, New(EnvURLs(), nil), someID, DebugInfo, contents)
}

func TestBadSettingsAreReported(t *testing.T) {
	dir := setUp(t, "http://%", serve(t, whole))
	t.Setenv("DEBUGINFOD_MAXSIZE", "1G")
	t.Setenv("DEBUGINFOD_HEADERS_FILE", filepath.Join(dir, "absent"))
	c := New(EnvURLs(), nil)
	mustFetch(t, c, someID, DebugInfo, contents)
	for _, want := range []string{"malformed URL", "DEBUGINFOD_MAXSIZE", "DEBUGINFOD_HEADERS_FILE"} {
		if !strings.Contains(fmt.Sprint(c.Err()), want) {
			t.Errorf("%s is not in %v", want, c.Err())
		}
	}
}
