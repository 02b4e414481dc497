package flame

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/fold/foldtest"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
)

// eventsProfile has 100 samples of 1 ms, and 8 s off the CPU.
func eventsProfile() *model.Profile {
	p := foldtest.New(model.Series{Name: "cpu"}, model.Series{Name: "off-cpu", Derived: true})
	p.Columns = []model.Column{
		{Type: "samples", Unit: "count", Factors: []int8{1, 0}},
		{Type: "cpu", Unit: "nanoseconds", Weights: true, Factors: []int8{1, 0}},
		{Type: "off-cpu", Unit: "nanoseconds", Weights: true, Factors: []int8{0, 1}},
	}
	p.Default, p.Comments = 1, []string{"perf record -g app", "perf lost 2 samples"}
	p.Threads = []*space.Thread{
		{Comm: "idle"}, {PID: 7, TID: 7, Comm: "app"}, {PID: 7, TID: 8, Comm: "worker"}, {PID: 7, TID: 9, Comm: "worker"},
	}
	add := func(key stacks.Key, n int64, frames ...string) { foldtest.Add(p, key, n, n*1e6, frames...) }
	add(stacks.Key{Thread: 1}, 30, "main", "parse", "parse", "alloc")
	add(stacks.Key{Thread: 1}, 20, "main", "parse")
	add(stacks.Key{Thread: 2}, 25, "main", "draw|blend", "k:fault")
	add(stacks.Key{Thread: 3}, 5, "main")
	add(stacks.Key{Thread: 3, Guess: 1}, 12, "alloc")
	add(stacks.Key{Thread: 1, End: frame.Root + 1}, 8, "operator[]")
	foldtest.Add(p, stacks.Key{Thread: 1, Series: 1}, 0, 6e9, "main", "sleep")
	foldtest.Add(p, stacks.Key{Thread: 2, Series: 1}, 0, 2e9, "main", "draw")
	return p
}

// differenceProfile has 10 samples, walked both ways.
func differenceProfile() *model.Profile {
	p := foldtest.New(model.Series{Name: "fp"}, model.Series{Name: "dwarf"})
	p.Columns = []model.Column{
		{Type: "fp", Unit: "count", Factors: []int8{1, 0}},
		{Type: "dwarf", Unit: "count", Factors: []int8{0, 1}},
		{Type: "diff", Unit: "count", Factors: []int8{1, -1}},
	}
	p.Default, p.Threads = 2, []*space.Thread{{}}
	foldtest.Add(p, stacks.Key{}, 6, 6, "main", "leaf")
	foldtest.Add(p, stacks.Key{}, 4, 4, "main", "middle", "leaf")
	foldtest.Add(p, stacks.Key{Series: 1}, 2, 2, "main", "hidden")
	foldtest.Add(p, stacks.Key{Series: 1}, 8, 8, "main", "middle", "leaf")
	return p
}

func oneThreadProfile(name string) *model.Profile {
	p := foldtest.New(model.Series{Name: name})
	p.Columns = []model.Column{{Type: name, Unit: "count", Factors: []int8{1}}}
	p.Threads, p.Comments = []*space.Thread{{PID: 1, TID: 1, Comm: name}}, []string{name}
	return p
}

func namesProfile() *model.Profile {
	p := oneThreadProfile("</script><!--<b>\"'\n\xff")
	foldtest.Add(p, stacks.Key{}, 1, 1,
		"</script>", "<!--", "a;b", "two\nlines\x00", `"it's" \ &amp;`, "bad\xff", "<img src=x>", "{{data}}", "__proto__", "大小", "", "[guessed: no]")
	return p
}

// largeProfile has a stack deeper than the window, and 1,000 frames narrower than a pixel.
func largeProfile() *model.Profile {
	p := oneThreadProfile("app")
	var deep []string
	for i := range 1000 {
		deep = append(deep, fmt.Sprint("deep", i+1))
		foldtest.Add(p, stacks.Key{}, 1, 1, fmt.Sprintf("thin%03d", i))
	}
	foldtest.Add(p, stacks.Key{}, 3000, 3000, deep...)
	return p
}

func written(t *testing.T, p *model.Profile) []byte {
	t.Helper()
	var page bytes.Buffer
	if err := Write(&page, p); err != nil {
		t.Fatal(err)
	}
	return page.Bytes()
}

// TestInChromium runs testdata/cases.js, which uses the pages as a person would.
func TestInChromium(t *testing.T) {
	testenv.Need(t, "chromium")
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	for name, p := range map[string]*model.Profile{
		"events": eventsProfile(), "difference": differenceProfile(), "names": namesProfile(),
		"large": largeProfile(), "empty": oneThreadProfile("app"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name+".html"), written(t, p), 0o644); err != nil {
			t.Fatal(err)
		}
	}

	dom, log := dumpDOM(t, filepath.Join(dir, "driver.html"))
	for line := range strings.Lines(log) {
		if strings.Contains(line, ":CONSOLE") { // which is also where the page's policy reports a request
			t.Errorf("the console has: %s", line)
		}
	}
	results := regexp.MustCompile(`<li title="(.*?)">(.*?)</li>`).FindAllStringSubmatch(dom, -1)
	if len(results) == 0 || !strings.Contains(dom, "<title>finished</title>") {
		t.Fatalf("the driver did not finish:\n%s\n%s", dom, log)
	}
	for _, result := range results {
		t.Run(result[1], func(t *testing.T) {
			if result[2] != "ok" {
				t.Error(html.UnescapeString(result[2]))
			}
		})
	}
}

func dumpDOM(t *testing.T, path string) (dom, log string) {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + t.TempDir(), "--enable-logging=stderr", "--window-size=1200,800",
		"--allow-file-access-from-files", "--dump-dom", "file://" + path,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute) // only ever reached by a case that hangs
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "chromium", args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, 10*time.Second
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &stderr)
	}
	return string(out), stderr.String()
}

func TestDeterministic(t *testing.T) {
	if !bytes.Equal(written(t, eventsProfile()), written(t, eventsProfile())) {
		t.Error("one profile gave two pages")
	}
}

func TestWriteReportsFailure(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if err := Write(w, eventsProfile()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
