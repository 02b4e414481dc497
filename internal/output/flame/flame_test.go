package flame

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/aggregate/stacks"
	"github.com/perfunwind/perfunwind/internal/output/fold/foldtest"
	"github.com/perfunwind/perfunwind/internal/output/model"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/perfdata"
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

// largeProfile has a stack deeper than the window, and 12,000 frames narrower than a pixel.
func largeProfile() *model.Profile {
	p := oneThreadProfile("app")
	var deep []string
	for i := range 1000 {
		deep = append(deep, fmt.Sprint("deep", i+1))
	}
	for i := range 12000 {
		foldtest.Add(p, stacks.Key{}, 1, 1, fmt.Sprintf("thin%05d", i))
	}
	foldtest.Add(p, stacks.Key{}, 4000, 4000, deep...)
	return p
}

// callsProfile has a function that is both called and inlined, with lines.
func callsProfile() *model.Profile {
	p := oneThreadProfile("app")
	add := func(n int64, line int32, frames ...string) {
		first := len(p.Lines)
		foldtest.Add(p, stacks.Key{}, n, n, frames...)
		for i := first; i < len(p.Lines); i++ {
			if f := &p.Functions[p.Lines[i].Function-1]; f.Name == "hash" {
				f.File = "/src/lib/../hash.c"
				p.Lines[i].Number = line
			}
		}
	}
	add(30, 7, "main", "hash")
	add(20, 7, "main", "insert|hash")
	add(9, 8, "main", "insert|hash")
	add(1, 9, "main", "hash", "a_name_that_is_long_enough_to_make_a_pattern_backtrack_for_ever")
	add(40, 0, "main", "copy")
	return p
}

// serverProfile is 10 s of a server that never rests, and is in keys from 6 s to 6.2 s. A client is
// sampled as often for the first 2 s, and waits from 2.0025 s to 9 s.
func serverProfile() *model.Profile {
	p := foldtest.New(model.Series{Name: "cpu"}, model.Series{Name: "off-cpu", Derived: true})
	p.Columns = eventsProfile().Columns
	p.Default = 1
	p.Threads = []*space.Thread{{PID: 5, TID: 5, Comm: "server"}, {PID: 6, TID: 6, Comm: "client"}}
	p.Timeline = new(model.Timeline)
	const start = uint64(time.Hour)
	add := func(key stacks.Key, count int64, at, weight time.Duration, frames ...string) {
		p.Timeline.Add(model.Moment{Time: start + uint64(at), Stack: uint32(p.Stacks.Len()), Weight: int64(weight)})
		foldtest.Add(p, key, count, int64(weight), frames...)
	}
	for ms := range 10000 {
		at := time.Duration(ms) * time.Millisecond
		frames := []string{"main", []string{"get", "set", "get"}[ms%3]}
		if ms >= 6000 && ms < 6200 {
			frames = []string{"main", "keys", "match"}
		}
		add(stacks.Key{}, 1, at, time.Millisecond, frames...)
		if ms < 2000 {
			add(stacks.Key{Thread: 1}, 1, at, time.Millisecond, "main", "send")
		}
	}
	add(stacks.Key{Thread: 1, Series: 1}, 0, 2002500*time.Microsecond, 6997500*time.Microsecond, "main", "wait")
	p.Timeline.Cover(start, start+uint64(9999*time.Millisecond))
	p.Timeline.Finish()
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

// inBrowser runs the tests of a script in testdata, which uses the pages as a person would.
func inBrowser(t *testing.T, browser, script string) {
	testenv.Need(t, "node", browser)
	if _, err := os.Stat("../../../node_modules/puppeteer-core"); err != nil {
		testenv.Unavailable(t, "run npm ci first: %v", err)
	}
	if testing.Short() {
		t.Skip("starts a browser")
	}
	t.Parallel()
	dir := t.TempDir()
	if _, err := os.ReadDir("testdata"); err != nil { // so that a change there ends the cached result
		t.Fatal(err)
	}
	writeRandomCase(t, dir)
	for name, p := range map[string]*model.Profile{
		"events": eventsProfile(), "difference": differenceProfile(), "names": namesProfile(), "server": serverProfile(),
		"calls": callsProfile(), "large": largeProfile(), "empty": oneThreadProfile("app"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name+".html"), written(t, p), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "node", filepath.Join("testdata", script))
	cmd.Env = append(os.Environ(), "PAGES="+dir)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%s", out)
}

func TestInChromium(t *testing.T) { inBrowser(t, "chromium", "chromium.test.mjs") }

func TestInFirefox(t *testing.T) { inBrowser(t, "firefox-esr", "firefox.test.mjs") }

func TestDamageIsAWarning(t *testing.T) {
	if damage := (perfdata.Damage{Problem: "cut short", Left: 1}).String(); !isWarning(damage) {
		t.Errorf("%q is no warning", damage)
	}
}

func TestDeterministic(t *testing.T) {
	if !bytes.Equal(written(t, serverProfile()), written(t, serverProfile())) {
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
