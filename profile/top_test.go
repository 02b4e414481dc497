package profile_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perfunwind/perfunwind/internal/testing/testenv"
	"github.com/perfunwind/perfunwind/profile"
)

var pprofRow = regexp.MustCompile(`(?m)^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*?)(?: \((?:partial-)?inline\))?$`)

// checkTopAgainstPprof compares every row with that of "go tool pprof -top", for a result and for its saved profile.
func checkTopAgainstPprof(t *testing.T, result *profile.Result) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cpu.pb.gz")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := result.WriteTo(file); err != nil {
		t.Fatal(err)
	}
	saved := convertRecording(t, path, profile.Options{})

	for by, flag := range map[profile.By]string{profile.ByFunction: "-functions", profile.ByLine: "-lines"} {
		want := map[string][2]int64{}
		report := testenv.Run(t, "go", "tool", "pprof", "-top", flag, "-unit=ns", "-nodefraction=0", "-symbolize=none", path)
		for _, row := range pprofRow.FindAllStringSubmatch(report, -1) {
			self, _ := strconv.ParseInt(row[1], 10, 64)
			total, _ := strconv.ParseInt(row[2], 10, 64)
			want[row[3]] = [2]int64{self, total}
		}
		if len(want) == 0 {
			t.Fatalf("no rows in:\n%s", report)
		}
		for _, r := range []*profile.Result{result, saved} {
			table, err := r.Top(profile.TopOptions{By: by})
			if err != nil {
				t.Fatal(err)
			}
			got := map[string][2]int64{}
			for _, row := range table.Rows {
				got[row.Name] = [2]int64{row.Self, row.Total}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("by %s (-pprof +ours):\n%s", by, diff)
			}
		}
	}
}

func TestTopEqualsPprof(t *testing.T) {
	checkTopAgainstPprof(t, convertRecording(t, "../testdata/demo.data", profile.Options{SymFS: "../testdata/root"}))
}

func TestCorpusTopEqualsPprof(t *testing.T) {
	for archive := range corpus {
		t.Run(archive, func(t *testing.T) {
			dir := testenv.Corpus(t, archive)
			opts := profile.Options{SymFS: filepath.Join(dir, "root"), Kallsyms: filepath.Join(dir, "kallsyms")}
			for _, c := range corpus[archive] {
				t.Run(strings.TrimPrefix(c.name, archive+"-"), func(t *testing.T) {
					checkTopAgainstPprof(t, convertRecording(t, filepath.Join(dir, c.name+".data"), opts))
				})
			}
		})
	}
}
