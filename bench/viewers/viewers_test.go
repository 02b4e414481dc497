// Package viewers checks the formats that have a time axis in the programs that read them:
//
//	npm install --prefix DIR @firefox-devtools/profiler-cli@0.10.0 speedscope@1.25.0
//	PERFUNWIND_VIEWERS=DIR/node_modules go test ./bench/viewers
//
// That takes Node 24, Chromium, and the right to record.
package viewers

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// record returns the viewers' folder, and a profile of one thread.
func record(t *testing.T) (modules string, result *profile.Result) {
	modules = os.Getenv("PERFUNWIND_VIEWERS")
	if modules == "" {
		t.Skip("PERFUNWIND_VIEWERS is not set")
	}
	path := testenv.Record(t, []string{"-F", "1000", "--call-graph", "dwarf"}, "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
	result, err := profile.Convert(t.Context(), profile.Options{Timeline: true}, path)
	check(t, err)
	return modules, result
}

func TestProfilerAgreesWithTop(t *testing.T) {
	modules, result := record(t)
	var file bytes.Buffer
	check(t, result.WriteFirefoxGzip(&file))
	path := testenv.Temp(t, "profile.json.gz")
	check(t, os.WriteFile(path, file.Bytes(), 0o600))

	t.Setenv("PROFILER_CLI_SESSION_DIR", t.TempDir())
	cli := filepath.Join(modules, ".bin", "profiler-cli")
	for range 5 { // it allows its daemon only 500 ms to start
		if exec.Command(cli, "load", path, "--session", "s").Run() == nil {
			break
		}
	}
	defer testenv.Run(t, cli, "stop", "s")
	var shown struct {
		Functions []struct {
			Name                      string
			SelfSamples, TotalSamples float64 // milliseconds
		}
	}
	check(t, json.Unmarshal([]byte(testenv.Run(t, cli, "thread", "functions", "--json", "--limit", "100000", "--session", "s")), &shown))
	got := map[string]profile.TopRow{}
	for _, f := range shown.Functions { // namesakes in two libraries are one row of top
		got[f.Name] = profile.TopRow{
			Name:  f.Name,
			Self:  got[f.Name].Self + int64(math.Round(f.SelfSamples*1e6)),
			Total: got[f.Name].Total + int64(math.Round(f.TotalSamples*1e6)),
		}
	}
	table, err := result.Top(profile.TopOptions{})
	check(t, err)
	if len(got) != len(table.Rows) {
		t.Errorf("the profiler has %d functions, and top %d", len(got), len(table.Rows))
	}
	for _, want := range table.Rows {
		if got[want.Name] != want {
			t.Errorf("the profiler has %v, and top %v", got[want.Name], want)
		}
	}
}

// speedscope ignores periods, and weighs a sample by the time between its neighbours. So a thread's total is its span.
func TestSpeedscopeHasTheTotal(t *testing.T) {
	modules, result := record(t)
	var text bytes.Buffer
	check(t, result.WriteScript(&text))
	loader := testenv.Temp(t, "load.js")
	check(t, os.WriteFile(loader, []byte("speedscope.loadFileFromBase64('out.perf','"+base64.StdEncoding.EncodeToString(text.Bytes())+"')"), 0o600))
	page := testenv.Run(t, "chromium", "--headless", "--no-sandbox", "--user-data-dir="+t.TempDir(), "--enable-unsafe-swiftshader",
		"--allow-file-access-from-files", "--window-size=1200,8000", "--timeout=6000", "--virtual-time-budget=3000", "--dump-dom",
		"file://"+filepath.Join(modules, "speedscope/dist/release/index.html")+"#view=sandwich&localProfilePath="+loader)

	// The largest figure has the least rounding in its percentage.
	var largest, total time.Duration
	for _, m := range regexp.MustCompile(`>([\d.]+m?s) \(([\d.]+)%\)`).FindAllStringSubmatch(page, -1) {
		cost, err := time.ParseDuration(m[1])
		check(t, err)
		var percent float64
		check(t, json.Unmarshal([]byte(m[2]), &percent))
		if cost > largest {
			largest = cost
			total = time.Duration(float64(cost) * 100 / percent)
		}
	}
	p, err := result.Profile()
	check(t, err)
	if want := time.Duration(p.DurationNanos); (total - want).Abs() > want/50 {
		t.Errorf("speedscope's total is %v, and the samples span %v", total, want)
	}
}
